"""The dashboard's entry point, with routing and authentication, for `evolab` and `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from evolab.dashboard.router import route_page
from evolab.dashboard.server.auth_middleware import AuthMiddleware
from evolab.dashboard.server.lifespan import lifespan


def main() -> None:
    route_page()


# With a callable, a cold link to any page passes through `main`. With a path it would go straight to `pages/`.
# With no secrets at all, each read of `st.user` would search the disk for some, under a lock.
app = st.App(main, middleware=[Middleware(AuthMiddleware)], lifespan=lifespan, secrets={"evolab": {}})

if __name__ == "__main__":
    main()
