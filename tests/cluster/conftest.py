import contextlib

import distributed
import pytest

from tests.cluster.loopback import NON_LOOPBACK_MESSAGE, LoopbackCluster
from tests.targets.conftest import lab  # noqa: F401


@pytest.fixture(scope="package")
def dask():
    """A cluster of two workers. One is a nanny's daemon process, as `dask worker` and dask-jobqueue start them."""
    with contextlib.closing(LoopbackCluster()) as cluster:
        cluster.add_worker(nanny=True)
        cluster.victim = cluster.add_worker()
        cluster.wait_for_workers(2)
        yield cluster
        assert not cluster.data_directory.exists()
        assert NON_LOOPBACK_MESSAGE not in cluster.read_log()


@pytest.fixture
def client(dask):
    with distributed.Client(dask.address, set_as_default=False) as client:
        yield client
