"""A dashboard server subprocess for tests, on a free loopback port."""

import socket
import subprocess

from tests.processes import EVOLAB_COMMAND, wait_until


class Server:
    """A context manager that runs the dashboard in `directory` and logs to its `server.log`."""

    def __init__(self, directory, *options, environment=None):
        self._directory, self._options, self._environment = directory, options, environment
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def build_command(self):
        return [*EVOLAB_COMMAND, "--port", str(self.port), "--no-browser", *self._options]

    def start(self):
        with (self._directory / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                self.build_command(), cwd=self._directory, env=self._environment, stdout=log, stderr=log
            )
        wait_until(self._is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def read_log(self):
        return (self._directory / "server.log").read_text()

    def _is_listening(self):
        assert self.process.poll() is None, self.read_log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
