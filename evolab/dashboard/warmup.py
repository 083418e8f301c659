"""Server warm-up: imports and precomputation that would otherwise delay the first page load."""

import contextlib
import gc
import importlib
import pkgutil
import sys
import threading

lazy from evolab.dashboard import catalogue, derived_data, playground_runner
lazy from evolab.reports.parameters import compute_importances
lazy from evolab.reports.tuning_study import get_claims_by_seed
lazy from evolab.stats.protocols import MODERN_PROTOCOL

_PRELOADED_PACKAGES = ("evolab.dashboard", "evolab.reports", "evolab.charts")
_STREAMLIT_LAZY_IMPORTS = ("pandas", "plotly.tools", "streamlit.emojis", "streamlit.material_icon_names")
_OPEN_FILE_LIMIT = 4096
"""Streamlit holds three descriptors for each open tab and each of the last 128 closed. The macOS default is 256."""
_import_lock = threading.Lock()


def start_warmup() -> threading.Thread:
    """Start the warm-up thread and return it immediately, so that the browser loads its scripts concurrently."""
    _raise_open_file_limit()
    _import_lock.acquire()
    thread = threading.Thread(target=_warm_up, name="warming", daemon=True)
    thread.start()
    return thread


def wait_for_imports() -> None:
    """Block until the warm-up imports finish.

    Two threads that import a package's modules in different orders can see partially initialised modules.
    """
    with _import_lock:
        pass


def _raise_open_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        target_limit = (
            _OPEN_FILE_LIMIT if hard_limit == resource.RLIM_INFINITY else min(_OPEN_FILE_LIMIT, hard_limit)
        )
        if soft_limit != resource.RLIM_INFINITY and soft_limit < target_limit:
            resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))


def _warm_up() -> None:
    try:
        for package in map(importlib.import_module, _PRELOADED_PACKAGES):
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        for name in _STREAMLIT_LAZY_IMPORTS:
            with contextlib.suppress(ModuleNotFoundError):
                importlib.import_module(name)
        catalogue.get_bundled_result("bundled-paper")
    finally:
        _import_lock.release()
    _precompute_default_views()
    # A full collection pauses every page. Freezing excludes the libraries and bundled results from it.
    gc.freeze()


def _precompute_default_views() -> None:
    playground_runner.prefetch_default_result()
    study = catalogue.get_bundled_result("bundled-paper")
    get_claims_by_seed(study, MODERN_PROTOCOL)
    for subjob in study.data["repetitions"][0]["tunings"].values():
        derived_data.compute_cached(compute_importances, derived_data.get_subjob_result(study, subjob))
