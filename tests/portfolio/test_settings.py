"""Parsing and validation of `PortfolioSettings`."""

import dataclasses
import json
import math

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.portfolio.settings import DEFAULT_SECONDS, PortfolioSettings, parse_members, with_default_limit


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("default", ("hill_climber", "p3", "gi_gomea")),
        ("paper", ("umda", "ecga", "hboa")),
        ("hboa, umda", ("umda", "hboa")),
        (["ecga", "ecga"], ("ecga",)),
    ],
)
def test_parse_members_any_order_returns_simplest_first(selection, expected):
    assert parse_members(selection) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"members": "umda,hbao"}, "Did you mean hboa"),
        ({"members": ""}, "Choose from: default, paper, hill_climber"),
        ({"members": []}, "at least one"),
        ({"members": None}, "list of names"),
        ({"members": [1]}, "Unknown member 1"),
        ({"clock": "wall"}, "cpu, work"),
        ({"first_slice": 0}, "first_slice must be more than 0"),
        ({"max_seconds": -1}, "max_seconds must be"),
        ({"max_seconds": math.inf}, "max_seconds must be"),
        ({"max_evaluations": 0.5}, "max_evaluations must be a whole"),
        ({"target": math.nan}, "target must be a finite"),
        ({"max_megabytes": None}, "max_megabytes must be a whole"),
    ],
)
def test_settings_invalid_value_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        PortfolioSettings(**options)


def test_settings_json_round_trip_is_equal():
    settings = PortfolioSettings("ecga", max_seconds=np.float64(2), max_evaluations=1e6, target=np.int64(3))
    assert PortfolioSettings(**json.loads(json.dumps(dataclasses.asdict(settings)))) == settings


@pytest.mark.parametrize(
    ("options", "optimum", "expected_seconds"),
    [
        ({}, None, DEFAULT_SECONDS),
        ({"target": 5}, None, DEFAULT_SECONDS),
        ({}, 0.0, None),
        ({"max_evaluations": 9}, None, None),
        ({"max_seconds": 99}, None, 99),
    ],
)
def test_with_default_limit_applies_only_to_unbounded_run(options, optimum, expected_seconds):
    assert with_default_limit(PortfolioSettings(**options), optimum).max_seconds == expected_seconds
