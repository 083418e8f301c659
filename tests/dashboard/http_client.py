"""An HTTP and websocket client for a real server, which is cheaper than a browser."""

import contextlib
import http.client
import os
import socket
import sys
from pathlib import Path

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from evolab.jobs.tokens import read_tokens
from tests.dashboard.server import Server
from tests.processes import stop_workers

ROOT = Path(__file__).parents[2]
OUTBOUND_MARKER = "OUTWARD"
_AUDIT_HOOK_SCRIPT = f'''
import sys

def block_outbound(event, arguments):
    """Log and block every connection to, and name lookup of, a non-loopback host."""
    if event in ("socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    else:
        host = arguments[0] if event.startswith(("socket.getaddrinfo", "socket.gethostby")) else None
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        print({OUTBOUND_MARKER!r}, event, host, flush=True)
        raise OSError("no network")

sys.addaudithook(block_outbound)
'''


class AuditedServer(Server):
    """A server with a separate data directory, which logs and blocks all outbound network access."""

    def __init__(self, directory, *options, data_directory=None):
        self.data_directory = data_directory or directory / "home"
        (directory / "sitecustomize.py").write_text(_AUDIT_HOOK_SCRIPT)
        paths = os.pathsep.join([str(directory), str(ROOT)])
        overrides = {"EVOLAB_HOME": str(self.data_directory), "PYTHONPATH": paths}
        super().__init__(directory, *options, environment=os.environ | overrides)

    def __exit__(self, *_):
        self.kill()
        stop_workers(self.data_directory)
        assert OUTBOUND_MARKER not in self.read_log()
        assert "Traceback" not in self.read_log()

    def start(self):
        super().start()
        self.send_request("/")

    @property
    def tokens(self):
        return read_tokens(self.data_directory)

    def send_request(self, path, headers=(), method="GET", body=None):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        ) as connection:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
        return response

    def get_cookie_header(self, role, headers=(), path="/"):
        """Log in with the token of `role` ("owner" or "guest") and return the resulting `Cookie` header."""
        response = self.send_request(f"{path}?token={getattr(self.tokens, role)}", headers)
        return {"Cookie": response.getheader("set-cookie").partition(";")[0]}

    @contextlib.contextmanager
    def open_websocket(self, headers=(), path="/", session=None):
        headers = dict(headers)
        address = f"ws://{headers.pop('Host', f'127.0.0.1:{self.port}')}{path}_stcore/stream"
        protocols = ["streamlit", "none", *filter(None, [session])]
        with (
            socket.create_connection(("127.0.0.1", self.port)) as sock,
            connect(
                address,
                sock=sock,
                additional_headers=headers,
                subprotocols=protocols,
                max_size=None,
                open_timeout=120,
            ) as stream,
        ):
            yield stream


class StreamlitRunServer(AuditedServer):
    """A server started with plain `streamlit run app.py` from another working directory."""

    def build_command(self):
        run = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py")]
        return [*run, f"--server.port={self.port}", *self._options]


def request_page(stream, page="jobs", query=""):
    """Run `page` once over the websocket `stream` and return all its messages."""
    request = BackMsg()
    request.rerun_script.page_name, request.rerun_script.query_string = page, query
    stream.send(request.SerializeToString())
    messages = [ForwardMsg.FromString(stream.recv(120))]
    while not messages[-1].HasField("script_finished"):
        messages.append(ForwardMsg.FromString(stream.recv(120)))
    return messages


def get_session_id(messages):
    return next(
        message.new_session.initialize.session_id for message in messages if message.HasField("new_session")
    )


def get_button_labels(messages):
    return [label for message in messages if (label := message.delta.new_element.button.label)]
