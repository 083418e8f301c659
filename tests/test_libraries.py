"""Library internals that evolab relies on, and that an upgrade could change without an error."""

import asyncio
import tomllib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from streamlit import config
from streamlit.proto.BackMsg_pb2 import BackMsg

from evolab.cluster.pool import ExecutorPool
from evolab.dashboard.server.guests import filter_guest_messages

PAGE_REQUEST_TYPES = {
    "rerun_script",
    "stop_script",
    "app_heartbeat",
    "file_urls_request",
    "backend_operation_request",
}
DISABLED_REQUEST_TYPES = {"debug_disconnect_websocket", "debug_shutdown_runtime"}


def test_guest_filter_all_request_types_allows_only_expected():
    """A new request type fails this test until it is classified as allowed or forbidden for guests."""

    async def filter_request(field):
        request = BackMsg(**{field.name: {} if field.message_type else True})
        messages = iter([{"bytes": request.SerializeToString()}, {}])

        async def receive():
            return next(messages)

        return await filter_guest_messages(receive)()

    fields = BackMsg.DESCRIPTOR.oneofs_by_name["type"].fields
    with ThreadPoolExecutor(1) as thread:  # Playwright may have left a loop running on this one.
        allowed_types = {
            field.name for field in fields if thread.submit(asyncio.run, filter_request(field)).result()
        }
    assert allowed_types == PAGE_REQUEST_TYPES | DISABLED_REQUEST_TYPES


def test_streamlit_config_options_are_known_and_current():
    """Streamlit only warns about a renamed option, and some of the configured options are hidden."""

    def iter_option_names(table, prefix=""):
        for key, value in table.items():
            yield from (
                iter_option_names(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]
            )

    project_config = tomllib.loads(
        (Path(__file__).parents[1] / ".streamlit" / "config.toml").read_text("utf-8")
    )
    known_options = config.get_config_options()
    assert [
        name
        for name in iter_option_names(project_config)
        if name not in known_options or known_options[name].deprecated
    ] == []


@pytest.mark.parametrize("executor_class", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_executor_pool_worker_count_equals_max_workers(executor_class):
    with executor_class(37) as executor:
        assert ExecutorPool(executor).worker_count == 37
