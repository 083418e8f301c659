"""Fuzz targets for typed input: settings, problems, members, weights, and parameter spaces in Python."""

import json
import random

import numpy as np

from evolab.cli.options import parse_weights
from evolab.experiments.context import InMemoryContext
from evolab.experiments.named_setting import parse_setting
from evolab.experiments.run import RunSpec
from evolab.experiments.tune import TuneSpec
from evolab.portfolio.settings import format_portfolio_name, parse_members
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import FAMILIES, build_problem, resolve_local_problem
from evolab.targets.setting_parser import parse_initial_settings
from evolab.tuning import parameters
from evolab.tuning.space import Space
from tests.fuzz.harness import FuzzTarget
from tests.fuzz.mutation import build_text_target, strip_escaping_paths

_SETTINGS = [
    "population_size=50,offspring_size=2,mutation_rate=0.01",
    "my-own:1@crossover_points=3, crossover_rate=0.5, tournament_size=7",
    "common-wisdom",
]
_STARTS = [
    "rate=0.5,size=4,mode=a",
    '{"rate": 0.5, "size": 4, "mode": "b"}',
    '{"mine": {"rate": 1, "size": 2, "mode": 3}}',
]
_EDGE_CASE_BOUNDS = """1e308 -1e308 5e-324 2**53 2**63 10**30 10**400 nan inf True None '1' 1j [] ()
    np.int8(127) np.uint64(9) np.float32(0.1) np.ones(2)"""
_BOUNDS = ("0 1 2 9 200 0.0 0.001 0.5 1.0 -3 -2.5 " * 4 + _EDGE_CASE_BOUNDS).split()
_CHOICES = [
    *["['x', 'y']", "[1, 2, 3]", "[None, 0.5, 'x']"] * 3,
    *("[]", "'xy'", "[1, 1.0, True]", "[[1], {}]", "[nan, 1]", "[np.ones(2), np.ones(3)]", "[len, print]"),
    *("range(3)", "range(10**12)", "range(10**30)", "{1, 2}", "np.arange(3)", "b'xy'", "list(range(20_000))"),
]
_PARENTS = ["'a'", "'b'", "'c'", "('a', 'b')", "()", "1", "None", "(('a',),)"]
_CONDITIONS = [
    "['x']",
    "[1]",
    "lambda *_: True",
    "lambda *_: False",
    "'x'",
    "1",
    "[[1]]",
    "range(10**12)",
    "{'x'}",
    "[np.ones(2)]",
]
_LIMITS = [
    "(0, 1)",
    "(1, 0)",
    "(-inf, inf)",
    "(inf, inf)",
    "(nan, 1)",
    "(0.2, 0.3)",
    "None",
    "(1,)",
    "('a', 'b')",
]


def sample_settings(space):
    """Return the allowed settings among two corners and a random point of `space`, after validating and encoding
    each.
    """
    rng, settings = random.Random(0), []
    for positions in ([0] * len(space), [1] * len(space), [rng.random() for _ in space.parameters]):
        if space.is_allowed(values := space.decode_positions(positions)):
            assert space.get_setting_key(space.validate_setting(values)) == space.get_setting_key(values)
            assert not any(
                position < -1e-9 or position > 1 + 1e-9 for position in space.encode_setting(values)
            )
            settings.append(values)
    return settings


def check_problem_evaluates(name):
    problem = build_problem(name)
    for bit in (0, 1):
        assert np.isfinite(evaluate_bits(problem, np.full(problem.length, bit, np.uint8)))
    build_problem.cache_clear()


def _check_setting(text, _):
    named_setting = parse_setting(text)
    assert parse_setting(named_setting.text) == named_setting
    spec = RunSpec(problems=["onemax:20"], options=ProblemOptions(evaluations=300), settings=[text], runs=1)
    json.dumps([spec.id, spec.command, spec.run(InMemoryContext())], allow_nan=False)


def _check_members(text, _):
    members = parse_members(text)
    assert parse_members(format_portfolio_name(members)) == members


def _check_weights(text, _):
    spec = TuneSpec(problems=["sphere", "ackley", "onemax:9"], weights=parse_weights(text), budget=300)
    json.dumps([spec.id, spec.title, spec.command])
    assert abs(spec.tuning_options.create_aggregate(3).compute_normalised_weights(3).sum() - 1) < 1e-9


def _check_start(text, _):
    space = Space({"rate": (0.0, 1.0), "size": (2, 200), "mode": ["a", "b", 3]})
    for values in parse_initial_settings(space, [text]).values():
        assert space.validate_setting(values) == values


def _generate_space(rng):
    """Return the Python source of a random parameter space."""
    choose = rng.choice

    def generate_parameter():
        bounds = (
            f"{choose(_BOUNDS)}, {choose(_BOUNDS)}" if rng.random() < 0.5 else choose(["1, 9", "0.001, 1.0"])
        )
        when = f", when={{{choose(_PARENTS)}: {choose(_CONDITIONS)}}}"
        within = f", within={{{choose(_PARENTS)}: lambda *_: {choose(_LIMITS)}}}"
        invalid_option = f", {choose(['log', 'digits', 'when', 'within'])}={choose(_BOUNDS)}"
        return choose(
            [
                f"({bounds})",
                choose(_CHOICES),
                f"{choose(['Real', 'Integer'])}({bounds}"
                f"{choose([', log=True', when, within, within, invalid_option])})",
                f"{choose(['Categorical', 'Ordinal'])}({choose(_CHOICES)}{choose(['', when])})",
            ]
        )

    names = ["'a'", "'b'", choose(["'c'"] * 9 + ["''", "1", "'\\0'"])][: rng.randint(1, 3)]
    return "{" + ", ".join(f"{name}: {generate_parameter()}" for name in names) + "}"


def _check_space(text, _):
    sample_settings(Space(eval(text, vars(parameters) | {"np": np, "nan": np.nan, "inf": np.inf})))


FUZZ_TARGETS = {
    "settings": build_text_target(_SETTINGS, _check_setting, "generalist = ,"),
    "problems": build_text_target(
        [*(family.example for family in FAMILIES), "a.cnf@0123456789ab", "a.py:f"],
        lambda text, _: check_problem_evaluates(resolve_local_problem(strip_escaping_paths(text))),
    ),
    "members": build_text_target(["default", "umda, ecga,hboa", "paper,p3"], _check_members),
    "weights": build_text_target(["2,1,1", "0.5, 0, 1e-3", "1e308,1,1"], _check_weights),
    "starts": build_text_target(_STARTS, _check_start, "null true NaN [] {}"),
    "spaces": FuzzTarget(_generate_space, _check_space, "{'a': (0, 1)}"),
}
