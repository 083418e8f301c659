"""An unshared server requires the owner's token on a platform that does not identify a connection's user."""

import json
import platform
import sys

import pytest
from playwright.sync_api import expect

from evolab.dashboard.server import lifespan, peers
from evolab.dashboard.server.config import ServerConfig
from evolab.jobs.tokens import ensure_tokens
from tests.dashboard.http_client import StreamlitRunServer
from tests.dashboard.test_auth_middleware import collect_status_codes, invoke_links_command, is_authorized
from tests.processes import wait_until

MOCK_WSL = """
import json, pathlib, platform, webbrowser
platform.release = lambda: "6.6.87-microsoft-standard-WSL2"
webbrowser.open = lambda url: pathlib.Path("opened.json").write_text(json.dumps(url))
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("wsl")


@pytest.fixture(scope="module")
def wsl_server(directory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVOLAB_SERVE_BROWSER", "yes")
        server = StreamlitRunServer(directory)
    with (directory / "sitecustomize.py").open("a") as file:
        file.write(MOCK_WSL)
    with server:
        yield server


@pytest.mark.parametrize(
    ("system", "release"), [("darwin", "25.0.0"), ("win32", "11"), ("linux", "6.6-microsoft-standard-WSL2")]
)
def test_can_identify_users_off_native_linux_is_false(monkeypatch, system, release):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "release", lambda: release)
    assert not peers.can_identify_users.__wrapped__()


def test_unshared_server_without_the_owner_cookie_refuses_every_route(wsl_server):
    assert collect_status_codes(wsl_server) == {401}
    assert is_authorized(wsl_server, wsl_server.get_cookie_header("owner"))
    assert collect_status_codes(wsl_server, wsl_server.get_cookie_header("owner") | {"Via": "1.1 proxy"}) == {
        403
    }


def test_unshared_server_given_the_guest_token_sets_no_cookie(wsl_server):
    response = wsl_server.send_request(f"/?token={wsl_server.tokens.guest}")
    assert (response.status, response.getheader("set-cookie")) == (401, None)
    assert "not shared" in response.text


def test_links_for_an_unshared_server_prints_only_the_owner_link(wsl_server):
    output, tokens = invoke_links_command(wsl_server), wsl_server.tokens
    assert f"{wsl_server.url}?token={tokens.owner}" in output
    assert tokens.guest not in output
    assert tokens.owner not in wsl_server.read_log()


def test_startup_message_on_a_terminal_prints_only_the_owner_link(store, monkeypatch):
    tokens, config = ensure_tokens(store.directory, None), ServerConfig("127.0.0.1", 8501)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    message = lifespan._format_startup_message(config, tokens)
    assert f"{config.url}?token={tokens.owner}" in message
    assert tokens.guest not in message


def test_ensure_tokens_for_an_unshared_server_retains_the_shared_url(store):
    shared_tokens = ensure_tokens(store.directory, "https://lab.example/")
    assert ensure_tokens(store.directory, None) == shared_tokens


@pytest.mark.slow
def test_browser_launch_with_a_private_file_signs_the_owner_in(wsl_server, directory, browser):
    record = directory / "opened.json"
    url = json.loads(wait_until(lambda: record.exists() and record.read_text()))
    redirect_file = wsl_server.data_directory / "tokens.html"
    assert url == redirect_file.as_uri()
    assert sys.platform == "win32" or redirect_file.stat().st_mode & 0o777 == 0o600
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        expect(page.locator("h1")).to_contain_text("What does tuning buy")
        assert "token" not in page.url
        assert page.goto(f"{wsl_server.url}jobs").status == 200
