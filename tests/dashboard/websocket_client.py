"""A headless client that implements Streamlit's front-end websocket protocol and measures response times."""

import asyncio
import time
from typing import NamedTuple
from urllib.parse import urlsplit

import websockets
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState

TIMEOUT_SECONDS = 120


class ResponseTiming(NamedTuple):
    kind: str
    """`poll`, `click`, `slider` or `join`."""
    page: str
    requested_at: float
    seconds: float


class _Request(NamedTuple):
    kind: str
    page: str
    fragment: str
    requested_at: float


class WebSocketClient:
    """A simulated browser tab.

    A request completes when a script run that began after it, and that covers its fragment, has finished.
    """

    def __init__(self, url, timings=None, errors=None):
        self._url = url
        self.timings = [] if timings is None else timings
        self.errors = [] if errors is None else errors
        self.sent_messages = []
        self.sliders, self.charts = {}, set()
        self._page = self._query = self._page_hash = ""
        self._page_hashes, self._widgets, self._timers = {}, {}, {}
        self._pending_requests, self._active_requests = [], []
        self._render_finished = asyncio.Event()

    async def open(self, link):
        requested_at, origin = time.monotonic(), self._url.rstrip("/")
        self._socket = await websockets.connect(
            f"ws://{urlsplit(origin).netloc}/_stcore/stream",
            origin=origin,
            subprotocols=["streamlit"],
            max_size=None,
            proxy=None,
            ping_interval=None,
            open_timeout=TIMEOUT_SECONDS,
        )
        self._reader = asyncio.create_task(self._read_messages())
        self._page, _, self._query = link.partition("?")
        await self._send_and_wait("join", requested_at)

    async def close(self):
        """Disconnect, recording the elapsed time of unfinished requests so that a stalled server cannot appear fast."""
        self._stop_timers()
        self._reader.cancel()
        self._active_requests += self._pending_requests
        self._finish_run()
        await self._socket.close()

    async def navigate_to(self, link):
        """Navigate to `link` within the session, as the menu or an in-page link does."""
        self._stop_timers()
        self._page, _, self._query = link.partition("?")
        self._page_hash, self._widgets = self._page_hashes[self._page], {}
        await self._send_and_wait("click", time.monotonic())

    async def set_slider(self, label, value):
        state = self._widgets[label] = WidgetState(id=self.sliders[label].id)
        state.double_array_value.data.append(value)
        await self._send_and_wait("slider", time.monotonic())

    async def _send_and_wait(self, kind, requested_at):
        self._render_finished.clear()
        await self._send_request(kind, "", requested_at)
        try:
            await asyncio.wait_for(self._render_finished.wait(), TIMEOUT_SECONDS)
        except TimeoutError:
            self.errors.append(f"{self._page}: no response to a {kind} in {TIMEOUT_SECONDS} s")

    async def _send_request(self, kind, fragment, requested_at):
        message = BackMsg()
        state = message.rerun_script
        state.query_string, state.page_script_hash = self._query, self._page_hash
        state.page_name = "" if self._page_hash else self._page
        state.fragment_id, state.is_auto_rerun = fragment, kind == "poll"
        state.widget_states.widgets.extend(self._widgets.values())
        self._pending_requests.append(_Request(kind, self._page or "start", fragment, requested_at))
        self.sent_messages = [*self.sent_messages[-99:], message]
        await self._socket.send(message.SerializeToString())

    async def _poll_fragment(self, fragment, interval):
        """Request `fragment` every `interval` seconds without awaiting the previous response, like `setInterval`."""
        while True:
            await asyncio.sleep(interval)
            await self._send_request("poll", fragment, time.monotonic())

    def _stop_timers(self, fragments=None):
        for fragment in list(self._timers) if fragments is None else fragments:
            if timer := self._timers.pop(fragment, None):
                timer.cancel()

    async def _read_messages(self):
        try:
            while True:
                frame = await self._socket.recv()
                self._handle_message(ForwardMsg.FromString(frame))
        except Exception as error:
            self.errors.append(f"{self._page}: {error!r}")
            self._stop_timers()
            self._render_finished.set()

    def _handle_message(self, message):
        if message.metadata.cacheable:
            self.errors.append(f"{self._page}: received a cacheable message, which may be evicted before use")
        match message.WhichOneof("type"):
            case "new_session":
                self._begin_run(list(message.metadata.run.fragment_ids))
            case "navigation":
                self._page_hash = message.navigation.page_script_hash
                self._page_hashes = {
                    "" if page.is_default else page.url_pathname: page.page_script_hash
                    for page in message.navigation.app_pages
                }
            case "page_info_changed":
                self._query = message.page_info_changed.query_string
            case "auto_rerun" if message.auto_rerun.fragment_id not in self._timers:
                fragment, interval = message.auto_rerun.fragment_id, message.auto_rerun.interval
                self._timers[fragment] = asyncio.create_task(self._poll_fragment(fragment, interval))
            case "stop_auto_rerun":
                self._stop_timers(message.stop_auto_rerun.fragment_ids)
            case "delta":
                self._record_element(message.delta.new_element)
            case "page_not_found":
                self.errors.append(f"{self._page}: not found")
            case "script_finished" if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                self._finish_run()

    def _begin_run(self, fragments):
        """Activate the pending requests that a run of `fragments` covers. An empty list means a full page run."""
        if not fragments:
            self._stop_timers()
            self.sliders, self.charts = {}, set()
        covered = [
            request for request in self._pending_requests if not fragments or request.fragment in fragments
        ]
        self._pending_requests = [request for request in self._pending_requests if request not in covered]
        self._active_requests += covered

    def _record_element(self, element):
        match element.WhichOneof("type"):
            case "exception":
                self.errors.append(f"{self._page}: {element.exception.message}")
            case "alert" if element.alert.format in (Alert.ERROR, Alert.WARNING):
                self.errors.append(f"{self._page}: {element.alert.body}")
            case "slider":
                self.sliders[element.slider.label] = element.slider
            case "plotly_chart":
                self.charts.add(element.plotly_chart.alt)

    def _finish_run(self):
        now = time.monotonic()
        for request in self._active_requests:
            self.timings.append(
                ResponseTiming(request.kind, request.page, request.requested_at, now - request.requested_at)
            )
            if request.kind != "poll":
                self._render_finished.set()
        self._active_requests = []
