import sys

import pytest

from evolab.jobs.store import Store
from tests.processes import stop_workers


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A temporary data directory, whose workers are stopped after the test."""
    data_directory = tmp_path / "home"
    monkeypatch.setenv("EVOLAB_HOME", str(data_directory))
    yield data_directory
    stop_workers(data_directory)


@pytest.fixture(autouse=True)
def main_module(monkeypatch):
    """Restore `__main__`: Streamlit's `AppTest` replaces it with its script, which a later child process would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def store(home):
    return Store(home)
