"""Restrictions on guests' uploads and websocket messages, which Streamlit itself does not impose."""

from google.protobuf.message import DecodeError
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive
from streamlit.proto.BackMsg_pb2 import BackMsg

MAX_GUEST_UPLOAD_MEGABYTES = 20
"""Uploads are held in the server's memory, and many guests may upload concurrently."""
_FORM_OVERHEAD_BYTES = 4096
_DEVELOPER_REQUEST_TYPES = ("load_git_info", "clear_cache", "set_run_on_save")


def limit_guest_upload(request: Request, app: ASGIApp) -> ASGIApp:
    """Return `app`, or a 413 response if the body of `request` may exceed `MAX_GUEST_UPLOAD_MEGABYTES`."""
    # A chunked body has unbounded length. Browsers send Content-Length for file uploads.
    content_length = int(request.headers.get("content-length", 0))
    if (
        "transfer-encoding" in request.headers
        or content_length > MAX_GUEST_UPLOAD_MEGABYTES * 2**20 + _FORM_OVERHEAD_BYTES
    ):
        return PlainTextResponse(f"A guest may upload at most {MAX_GUEST_UPLOAD_MEGABYTES} MB.", 413)
    return app


def filter_guest_messages(receive: Receive) -> Receive:
    """Wrap a websocket's `receive` to drop messages of the `_DEVELOPER_REQUEST_TYPES`."""

    async def receive_filtered() -> Message:
        while _get_request_type(message := await receive()) in _DEVELOPER_REQUEST_TYPES:
            pass
        return message

    return receive_filtered


def _get_request_type(message: Message) -> str | None:
    try:
        return BackMsg.FromString(message.get("bytes") or b"").WhichOneof("type")
    except DecodeError:
        return None
