"""The navigation menu, and the layout and error handling common to all pages."""

from pathlib import Path

import streamlit as st

from evolab.dashboard import permissions, warmup
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import EvolabError

PAGE_ICONS = {
    "start": ":material/home:",
    "playground": ":material/tune:",
    "tune": ":material/target:",
    "parameters": ":material/linear_scale:",
    "specialists": ":material/grid_on:",
    "compare": ":material/balance:",
    "portfolio": ":material/view_timeline:",
    "jobs": ":material/list_alt:",
}
_GUEST_NOTICE = (
    "You are a guest here: you can see everything, run small jobs, and change the jobs that are yours alone."
)


def get_script_path(page: str) -> str:
    return f"pages/{page}.py"


def route_page() -> None:
    """Show the menu and run the selected page, displaying any `EvolabError` as an error message."""
    pages = [
        st.Page(get_script_path(name), title=name.capitalize(), icon=icon)
        for name, icon in PAGE_ICONS.items()
    ]
    # Unless an icon is set first, the browser fetches the page's Material icon from Google as the favicon.
    st.set_page_config(page_icon="🧬", layout="wide")
    page = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{page.title} · evolab")
    st.html(Path(__file__).with_name("style.css"))
    try:
        guest_id = permissions.get_guest_id()
        warmup.wait_for_imports()
        page.run()
        if guest_id:
            st.caption(_GUEST_NOTICE)
    except EvolabError as error:
        st.error(escape_markdown(str(error)))
