"""Tests that the harness detects each kind of failure. Its child imports this module, so imports are minimal."""

import os
import time
import warnings

from tests.fuzz.harness import Fuzzer, FuzzTarget, ResourceLimits


def _loop_forever():
    while True:
        pass


def _allocate_memory():
    buffer = b"x" * 2**27
    time.sleep(len(buffer))


FAILURE_ACTIONS = {
    "ZeroDivisionError": lambda: 1 / 0,
    "overflow": lambda: warnings.warn("overflow", RuntimeWarning, stacklevel=1),
    "ended the process": lambda: os._exit(1),
    "of CPU": _loop_forever,
    "MB": _allocate_memory,
}


def _load_failing_targets():
    return {name: FuzzTarget(lambda _, name=name: name, _trigger_failure, None) for name in FAILURE_ACTIONS}


def _trigger_failure(name, _):
    return name and FAILURE_ACTIONS[name]()


def test_fuzzer_each_failure_kind_is_detected():
    with Fuzzer(_load_failing_targets, ResourceLimits(cpu_seconds=1, megabytes=50)) as fuzzer:
        for name in FAILURE_ACTIONS:
            assert name in fuzzer.run(name, [0]).failures[0]
