"""The benchmark's `WebSocketClient` sends the same requests as Chromium."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg

from evolab.bundled import build_bundled_specs, read_bundled_result
from evolab.jobs.runner import claim_job
from tests.dashboard.websocket_client import WebSocketClient
from tests.processes import wait_until

POLL_COUNT = 4


def summarise_requests(messages):
    """Return the comparable fields of the first rerun request in `messages` and of the last, which is a poll."""
    states = [message.rerun_script for message in messages if message.HasField("rerun_script")]
    return [
        (
            state.query_string,
            state.page_name if not state.page_script_hash else state.page_script_hash,
            state.fragment_id,
            state.is_auto_rerun,
            sorted(state.cached_message_hashes),
        )
        for state in (states[0], states[-1])
    ]


async def poll_page(url, link):
    client = WebSocketClient(url)
    await client.open(link)
    while len(client.timings) <= POLL_COUNT and not client.errors:
        await asyncio.sleep(0.05)
    await client.close()
    return client


@pytest.mark.slow
def test_websocket_client_on_polling_page_sends_same_requests_as_chromium(browser, server, store):
    job = store.add_job(build_bundled_specs()["tuning"])
    with claim_job(store, job.id), browser.new_context() as context:
        store.set_result(job, read_bundled_result("tuning")[1])
        page, link, browser_messages = context.new_page(), f"tune?job={job.id}", []
        page.on(
            "websocket",
            lambda socket: socket.on(
                "framesent", lambda frame: browser_messages.append(BackMsg.FromString(frame))
            ),
        )
        page.goto(server.url + link, timeout=90_000)
        page.wait_for_selector(".js-plotly-plot", timeout=90_000)
        initial_message_count = len(browser_messages)
        wait_until(
            lambda: page.wait_for_timeout(100) or len(browser_messages) >= initial_message_count + POLL_COUNT
        )
        page.close()
        # Playwright occupies this thread's event loop.
        with ThreadPoolExecutor(1) as executor:
            client = executor.submit(asyncio.run, poll_page(server.url, link)).result(120)
    assert not client.errors
    assert "The search" in client.charts
    assert summarise_requests(client.sent_messages) == summarise_requests(browser_messages)
    assert not any(message.rerun_script.cached_message_hashes for message in browser_messages)
