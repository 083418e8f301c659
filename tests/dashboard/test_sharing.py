"""A shared dashboard, from the owner's and a guest's perspective."""

import os
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from evolab.experiments.solve import SolveSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.tokens import ensure_tokens
from evolab.user_code import FunctionReference
from tests.dashboard.http_client import AuditedServer


@pytest.mark.slow
def test_guest_login_at_deep_link_can_view_but_not_delete(browser, store, tmp_path):
    (tmp_path / "mine.py").write_text("def ones(bits):\n    return float(sum(bits))\n")
    function = FunctionReference.from_text(f"{tmp_path / 'mine.py'}:ones")
    job = run_job_to_completion(
        store, SolveSpec(problem="", function=function, bits=4, settings={"max_evaluations": 20})
    )
    with AuditedServer(tmp_path, "--address", "0.0.0.0") as server, browser.new_context() as context:
        page, link = context.new_page(), f"{server.url}jobs?job={job.id}"
        page.set_default_timeout(90_000)
        page.goto(link)
        page.get_by_label("needs a token").fill(server.tokens.guest)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("You are a guest here")).to_be_visible()
        expect(page.get_by_text(function.text)).to_be_visible()
        assert page.url == link
        assert page.get_by_role("button", name="Delete").count() == 0
        with page.expect_download() as download:
            page.get_by_role("button", name="Report (HTML)").click()
        report = Path(download.value.path()).read_text(encoding="utf-8")
        assert function.text in report
        with browser.new_context() as anonymous_context:
            assert anonymous_context.request.get(download.value.url).status == 401

        server.kill()
        server.start()
        page.goto(link)
        expect(page.get_by_text("You are a guest here")).to_be_visible()
        page.goto(f"{link}&token={server.tokens.owner}")
        expect(page.get_by_role("button", name="Delete")).to_be_visible()
        assert page.url == link


def test_startup_on_terminal_prints_links_with_existing_tokens(store, tmp_path):
    pty = pytest.importorskip("pty")
    tokens = ensure_tokens(store.directory, "http://old.example/")
    command = AuditedServer(tmp_path, "--url", "http://localhost:9000").build_command()
    master_fd, slave_fd = pty.openpty()
    with subprocess.Popen(command, stdout=slave_fd) as process, os.fdopen(master_fd) as terminal_output:
        os.close(slave_fd)
        try:
            lines = [terminal_output.readline() for _ in range(3)]
        finally:
            process.kill()
    assert lines[1].endswith(f" http://localhost:9000/?token={tokens.owner}\n")
    assert lines[2].endswith(f" http://localhost:9000/?token={tokens.guest}\n")
