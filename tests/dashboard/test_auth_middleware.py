"""Authentication and request filtering on every route of a real server."""

import asyncio
import os
import re
import socket
import subprocess
import sys
from unittest import mock

import psutil
import pytest
from click.testing import CliRunner
from starlette.routing import Router
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.web.server.starlette.starlette_websocket import create_websocket_routes
from uvicorn.protocols.utils import ClientDisconnected
from websockets.exceptions import ConnectionClosed, InvalidStatus

from evolab.cli import main
from evolab.dashboard.server.auth_middleware import AuthMiddleware
from evolab.dashboard.server.guests import MAX_GUEST_UPLOAD_MEGABYTES
from evolab.experiments.solve import SolveSpec
from evolab.jobs import queue
from evolab.jobs.store import Store
from evolab.readers.data_file import MAX_MEGABYTES
from tests.dashboard.http_client import (
    AuditedServer,
    StreamlitRunServer,
    get_button_labels,
    get_session_id,
    request_page,
)
from tests.dashboard.test_peers import NOBODY_UID, REQUIRES_LINUX_ROOT, connect_as_user
from tests.processes import wait_until

ROUTES = [
    ("GET", "/"),
    ("GET", "/jobs?job=abc"),
    ("HEAD", "/tune"),
    ("GET", "/favicon.png"),
    ("GET", "/media/abc.csv"),
    ("GET", "/component/a/b"),
    ("GET", "/app/static/a"),
    ("GET", "/auth/login"),
    ("GET", "/_stcore/health"),
    ("GET", "/_stcore/metrics"),
    ("GET", "/_stcore/host-config"),
    ("POST", "/_stcore/agent/interact"),
    ("PUT", "/_stcore/upload_file/a/b"),
    ("DELETE", "/_stcore/upload_file/a/b"),
    ("OPTIONS", "/_stcore/upload_file/a/b"),
]
FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded"}
PROXY_HEADERS = {"Host": "lab.example", "Origin": "https://lab.example", "X-Forwarded-Proto": "https"}
PERMISSIVE_CONFIG = """
[global]
appTest = true
[server]
address = "0.0.0.0"
allowedHosts = ["*"]
enableCORS = false
trustedUserHeaders = '{"X-Who": "visitor"}'
maxUploadSize = 9999
[browser]
gatherUsageStats = true
[logger]
hideWelcomeMessage = false
"""


@pytest.fixture(scope="module")
def local_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("local")
    (directory / ".streamlit").mkdir()
    (directory / ".streamlit" / "config.toml").write_text(PERMISSIVE_CONFIG)
    with StreamlitRunServer(directory) as server:
        yield server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """Yield a server that is shared only through Streamlit's `--server.address` flag."""
    with StreamlitRunServer(tmp_path_factory.mktemp("shared"), "--server.address=0.0.0.0") as server:
        yield server


@pytest.fixture(scope="module")
def proxied_server(tmp_path_factory, shared_server):
    """Yield a server with a public URL that uses the data directory of `shared_server`."""
    options = "--url", "https://Lab.example:443/lab"
    with AuditedServer(
        tmp_path_factory.mktemp("proxied"), *options, data_directory=shared_server.data_directory
    ) as server:
        yield server


def collect_status_codes(server, headers=(), base_path=""):
    """Return the status codes of all `ROUTES`, and assert that the websocket is rejected (always with 403)."""
    status_codes = {server.send_request(base_path + path, headers, method).status for method, path in ROUTES}
    with pytest.raises(InvalidStatus, match="403"), server.open_websocket(headers, base_path + "/"):
        pass
    return status_codes


def is_authorized(server, headers=(), path="/"):
    with server.open_websocket(headers, path):
        return server.send_request(path + "jobs", headers).status == 200


def invoke_links_command(server, *options):
    return (
        CliRunner().invoke(main, ["links", *options], env={"EVOLAB_HOME": str(server.data_directory)}).stdout
    )


def upload_body(server, cookie, session, body, length=None):
    """Upload `body` with a valid Streamlit XSRF token and return the status code."""
    xsrf_cookie = server.send_request("/_stcore/health", cookie).getheader("set-cookie").partition(";")[0]
    headers = {
        "Cookie": "; ".join([*cookie.values(), xsrf_cookie]),
        "X-Xsrftoken": xsrf_cookie.partition("=")[2],
        "Content-Type": "multipart/form-data; boundary=b",
    } | ({"Content-Length": str(length)} if length else {})
    return server.send_request(f"/_stcore/upload_file/{session}/f", headers, "PUT", body).status


def test_local_server_with_permissive_config_stays_on_loopback_without_token(local_server):
    assert is_authorized(local_server, {"Origin": local_server.url[:-1]})
    assert is_authorized(local_server, {"Host": "localhost:9000", "Origin": "http://localhost:9000"})
    listening = [
        connection
        for connection in psutil.Process(local_server.process.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
    assert local_server.tokens is None
    assert local_server.url in local_server.read_log()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "for=192.0.2.1"},
        {"Via": "1.1 proxy"},
    ],
    ids=str,
)
def test_local_server_foreign_or_proxied_request_returns_403(local_server, headers):
    assert collect_status_codes(local_server, headers) == {403}


def test_local_server_http_1_0_request_returns_403(local_server):
    with socket.create_connection(("127.0.0.1", local_server.port)) as sock:
        sock.sendall(b"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        response_text = sock.makefile().read()
    assert " 403 " in response_text
    assert "--url" in response_text


@REQUIRES_LINUX_ROOT
def test_local_server_request_from_another_user_returns_403(local_server, shared_server, monkeypatch):
    script = re.search(r"static/js/[^\"]+", local_server.send_request("/").text)[0]
    monkeypatch.setattr(
        socket, "create_connection", lambda address, *_: connect_as_user(address, uid=NOBODY_UID)
    )
    assert collect_status_codes(local_server) == {403}
    assert "the user who started it" in local_server.send_request("/").text
    assert local_server.send_request(f"/{script}").status == 200
    assert local_server.send_request("/static/js/../../_stcore/metrics").status == 403
    assert is_authorized(shared_server, shared_server.get_cookie_header("guest"))


def test_websocket_disconnect_during_send_closes_session_cleanly(home):
    """The send fails while the client's last request is still unread. The endpoint is Streamlit's real one."""
    pending_messages = [
        {"type": "websocket.connect"},
        *[{"type": "websocket.receive", "bytes": b""}] * 3,
        {"type": "websocket.disconnect", "code": 1005},
    ]
    runtime = mock.Mock()
    runtime.handle_backmsg.side_effect = lambda *_, client: client.write_forward_msg(ForwardMsg())

    async def receive():
        await asyncio.sleep(0)
        return pending_messages.pop(0)

    async def send(message):
        if message["type"] == "websocket.send":
            raise ClientDisconnected

    middleware = AuthMiddleware(Router(create_websocket_routes(runtime, None)))
    scope = {"type": "websocket", "path": "/_stcore/stream", "query_string": b""}
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client_socket,
    ):
        addresses = {"client": client_socket.getsockname(), "server": client_socket.getpeername()}
        asyncio.run(middleware(scope | addresses | {"headers": [(b"host", b"localhost")]}, receive, send))
    assert not pending_messages
    runtime.disconnect_session.assert_called_once()


def test_page_by_default_has_content_security_policy_and_no_usage_statistics(local_server):
    assert "default-src 'self'" in local_server.send_request("/").getheader("content-security-policy")
    with local_server.open_websocket() as stream:
        new_session = next(
            message.new_session for message in request_page(stream) if message.HasField("new_session")
        )
    assert not new_session.config.gather_usage_stats


def test_shared_server_request_from_loopback_requires_token(shared_server):
    cookie, tokens = shared_server.get_cookie_header("owner"), shared_server.tokens
    name = cookie["Cookie"].partition("=")[0]
    for headers in (
        {},
        {"X-Evolab-Visitor": "owner"},
        {"Cookie": f"{name}={tokens.owner}"},
        {"Cookie": f"{name}=owner.é"},
    ):
        assert collect_status_codes(shared_server, headers) == {401}
    assert is_authorized(shared_server, cookie)
    for host in (socket.gethostname(), "192.0.2.1:8501"):
        assert is_authorized(shared_server, cookie | {"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "http://127.0.0.1:1"}], ids=str)
def test_shared_server_foreign_request_with_cookie_returns_403(shared_server, headers):
    assert collect_status_codes(shared_server, shared_server.get_cookie_header("owner") | headers) == {403}


def test_login_link_sets_cookie_and_redirects_without_token(shared_server):
    response = shared_server.send_request(f"/compare?job=a+b&token={shared_server.tokens.owner}&job=%C3%A9")
    assert (response.status, response.getheader("location")) == (303, "/compare?job=a+b&job=%C3%A9")
    cookie = response.getheader("set-cookie")
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert shared_server.tokens.owner not in cookie
    assert response.getheader("referrer-policy") == "same-origin"
    assert (
        shared_server.send_request(f"//other.example/?token={shared_server.tokens.guest}").getheader(
            "location"
        )
        == "/other.example/"
    )


def test_login_form_with_full_link_redirects_to_deep_link(shared_server):
    assert 'action="/tune?job=a&amp;x=%22%3E"' in shared_server.send_request("/tune?job=a&x=%22%3E").text
    response = shared_server.send_request(
        "/tune?job=a", FORM_HEADERS, "POST", f"token=http://lab/%3Ftoken%3D{shared_server.tokens.guest}+"
    )
    assert (response.status, response.getheader("location")) == (303, "/tune?job=a")
    assert is_authorized(shared_server, {"Cookie": response.getheader("set-cookie").partition(";")[0]})


def test_login_with_invalid_token_returns_401_without_cookie(shared_server):
    tokens = shared_server.tokens
    for invalid_token in ("", "%C3%A9", "%FF", tokens.owner[:-1], tokens.signing, "x" * 5000):
        for response in (
            shared_server.send_request(f"/?token={invalid_token}"),
            shared_server.send_request("/", FORM_HEADERS, "POST", f"token={invalid_token}"),
        ):
            assert (response.status, response.getheader("set-cookie")) == (401, None)
            assert "is wrong" in response.text


def test_guest_cookie_per_browser_is_distinct_and_unforgeable(shared_server):
    def get_visitor(cookie):
        return cookie["Cookie"].partition("=")[2].partition(".")[0]

    first, second = shared_server.get_cookie_header("guest"), shared_server.get_cookie_header("guest")
    assert (
        get_visitor(shared_server.get_cookie_header("guest", first))
        == get_visitor(first)
        != get_visitor(second)
    )
    for forged_visitor in (get_visitor(second), "owner"):
        assert collect_status_codes(
            shared_server, {"Cookie": first["Cookie"].replace(get_visitor(first), forged_visitor)}
        ) == {401}


def test_guest_with_forged_header_and_session_remains_guest(shared_server):
    store = Store(shared_server.data_directory)
    queue.cancel_job(store, store.add_job(SolveSpec(problem="onemax:9")).id)
    with shared_server.open_websocket(shared_server.get_cookie_header("owner")) as stream:
        owner_messages = request_page(stream)
    forged_headers = shared_server.get_cookie_header("guest") | {"X-Evolab-Visitor": "owner"}
    with shared_server.open_websocket(forged_headers, session=get_session_id(owner_messages)) as stream:
        stream.send(BackMsg(load_git_info=True).SerializeToString())
        guest_messages = request_page(stream)
    assert get_session_id(guest_messages) != get_session_id(owner_messages)
    assert "Delete" in get_button_labels(owner_messages)
    assert "Open" in get_button_labels(guest_messages)
    assert "Delete" not in get_button_labels(guest_messages)


def test_upload_over_size_limit_returns_413(shared_server, local_server):
    form = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\na,b\r\n--b--\r\n'
    for server, cookie, megabytes in (
        (local_server, {}, MAX_MEGABYTES),
        (shared_server, shared_server.get_cookie_header("guest"), MAX_GUEST_UPLOAD_MEGABYTES),
    ):
        with server.open_websocket(cookie) as stream:
            session = get_session_id(request_page(stream))
            assert upload_body(server, cookie, session, form) == 204
            assert upload_body(server, cookie, session, None, (megabytes + 1) * 2**20) == 413
    assert (
        shared_server.send_request(
            "/_stcore/upload_file/a/b", cookie | {"Transfer-Encoding": "chunked"}, "PUT"
        ).status
        == 413
    )


def test_proxied_server_request_from_loopback_requires_token(proxied_server):
    assert (
        collect_status_codes(proxied_server, base_path="/lab")
        == collect_status_codes(proxied_server, PROXY_HEADERS, "/lab")
        == {401}
    )
    cookie = proxied_server.get_cookie_header("owner", PROXY_HEADERS, "/lab/")
    assert is_authorized(proxied_server, cookie | PROXY_HEADERS, "/lab/")
    assert is_authorized(proxied_server, cookie | {"Origin": PROXY_HEADERS["Origin"]}, "/lab/")
    assert collect_status_codes(proxied_server, cookie | {"Host": "192.0.2.1"}, "/lab") == {403}
    set_cookie = proxied_server.send_request(f"/lab/?token={proxied_server.tokens.guest}").getheader(
        "set-cookie"
    )
    assert {"Secure", "Path=/lab"} <= set(set_cookie.split("; "))
    assert f"https://lab.example/lab/?token={proxied_server.tokens.guest}" in invoke_links_command(
        proxied_server
    )


def test_servers_with_same_data_directory_accept_same_cookies(shared_server, proxied_server):
    assert is_authorized(proxied_server, shared_server.get_cookie_header("guest"), "/lab/")


def test_token_renewal_invalidates_link_cookies_and_websockets(shared_server):
    old_tokens, owner, guest = (
        shared_server.tokens,
        shared_server.get_cookie_header("owner"),
        shared_server.get_cookie_header("guest"),
    )
    with shared_server.open_websocket(guest) as stream:
        output = invoke_links_command(shared_server, "--renew", "guest")
        with pytest.raises(ConnectionClosed):
            request_page(stream)
    assert (
        shared_server.send_request(f"/?token={old_tokens.guest}").status
        == shared_server.send_request("/", guest).status
        == 401
    )
    assert old_tokens.owner in output
    assert shared_server.tokens.guest in output
    assert is_authorized(shared_server, owner)
    assert is_authorized(shared_server, shared_server.get_cookie_header("guest"))


def test_tokens_after_login_are_owner_readable_only_and_not_logged(shared_server, proxied_server):
    shared_server.get_cookie_header("owner"), shared_server.get_cookie_header("guest")
    assert (
        sys.platform == "win32"
        or (shared_server.data_directory / "tokens.json").stat().st_mode & 0o777 == 0o600
    )
    for log in (shared_server.read_log(), proxied_server.read_log()):
        assert "evolab links" in log
        assert not any(secret in log for secret in (shared_server.tokens.owner, shared_server.tokens.guest))


def test_corrupt_tokens_file_rejects_requests_and_prevents_startup(shared_server, tmp_path):
    cookie, file = shared_server.get_cookie_header("owner"), shared_server.data_directory / "tokens.json"
    original_text = file.read_text()
    try:
        file.write_text(original_text.replace(shared_server.tokens.owner, ""))
        assert collect_status_codes(shared_server, cookie) == {401}
        assert shared_server.send_request("/?token=").getheader("set-cookie") is None
        command = AuditedServer(tmp_path, "--url", "http://localhost/").build_command()
        environment = os.environ | {"EVOLAB_HOME": str(shared_server.data_directory)}
        completed = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    finally:
        file.write_text(original_text)
    assert completed.returncode == 1
    assert "is damaged. Delete it" in completed.stderr
    assert "Traceback" not in completed.stderr


def test_server_with_no_open_page_completes_queued_job(local_server):
    store = Store(local_server.data_directory)
    with store.transaction(), store.edit_job(store.add_job(SolveSpec(problem="onemax:9")).id) as job:
        job.state, job.background = "running", True
    assert wait_until(lambda: store.get_job(job.id).state == "done")
