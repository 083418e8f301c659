import collections
import math

import numpy as np
import pytest

from evolab import Categorical, InputError, Integer, Ordinal, Real, Space

GRID = ((np.arange(3000) + 0.5) / 3000).tolist()


def test_integer_decoding_at_bounds_is_uniform():
    assert collections.Counter(map(Integer(1, 3).decode_position, GRID)) == {1: 1000, 2: 1000, 3: 1000}


def test_decoding_on_log_scale_is_uniform_over_orders_of_magnitude():
    assert collections.Counter(
        math.floor(math.log10(Real(0.001, 1, log=True).decode_position(position))) for position in GRID
    ) == {
        -3: 1000,
        -2: 1000,
        -1: 1000,
    }
    assert collections.Counter(
        len(str(Integer(1, 999, log=True).decode_position(position))) for position in GRID
    ) == {
        1: 1000,
        2: 1000,
        3: 1000,
    }


@pytest.mark.parametrize(
    "parameter", [Real(1e-5, 0.1), Real(1e-5, 0.1, log=True), Integer(5, 100, log=True), Integer(-3, -3)]
)
def test_decode_position_at_extremes_stays_in_range(parameter):
    values = [parameter.decode_position(position) for position in (0.0, 1e-300, *GRID, 1.0)]
    assert min(values) >= parameter.low
    assert max(values) <= parameter.high
    assert {type(value) for value in values} == {int if parameter.type == "integer" else float}


def test_space_with_shorthand_definitions_infers_types():
    space = Space(
        {"rate": (0, 1.0), "size": (2, np.int64(200)), "mode": ["a", "b"], "level": Ordinal(["low", "high"])}
    )
    assert [parameter.type for parameter in space.parameters.values()] == [
        "real",
        "integer",
        "categorical",
        "ordinal",
    ]
    assert space.decode_positions([0.25, 1.0, 1.0, 0.0]) == {
        "rate": 0.25,
        "size": 200,
        "mode": "b",
        "level": "low",
    }


def test_decode_positions_with_false_condition_or_inactive_parent_omits_parameter():
    space = Space(
        {
            "depth": Integer(1, 1, when={"size": lambda size: size > 5}),
            "size": Integer(1, 10, when={"mode": ["a"]}),
            "mode": ["a", "b"],
        }
    )
    assert space.decode_positions([0, 1, 0]) == {"depth": 1, "size": 10, "mode": "a"}
    assert space.decode_positions([0, 0, 0]) == {"size": 1, "mode": "a"}
    assert space.decode_positions([0, 1, 1]) == {"mode": "b"}


@pytest.mark.parametrize(
    ("create_parameters", "message"),
    [
        (lambda: {}, "at least one parameter"),
        (lambda: {"x": (1.0, 0.0)}, "Parameter x: The high end"),
        (lambda: {"x": (0.0, math.nan)}, "finite number"),
        (lambda: {"x": (0.0, math.inf)}, "finite number"),
        (lambda: {"x": ("a", "b")}, "choices as a list"),
        (lambda: {"x": (1, 2, 3)}, "choices as a list"),
        (lambda: {"x": []}, "at least one value"),
        (lambda: {"x": Real(0, 1, log=True)}, "above 0"),
        (lambda: {"x": Integer(0.5, 3)}, "whole number"),
        (lambda: {"x": Real(0, 1, when={"y": [1]})}, "condition of x"),
        (lambda: {"m": ["a"], "x": Real(0, 1, when={"m": "a"})}, "Write the condition"),
        (lambda: {"m": ["a"], "x": Real(0, 1, when={"m": ["b"]})}, "not in"),
        (
            lambda: {"a": Categorical([1], when={"b": [1]}), "b": Categorical([1], when={"a": [1]})},
            "Cyclic dependency",
        ),
    ],
)
def test_space_with_invalid_definition_raises_input_error(create_parameters, message):
    with pytest.raises(InputError, match=message):
        Space(create_parameters())


def test_space_with_multiple_parents_applies_conditions_and_range_constraints():
    space = Space(
        {
            "mode": ["a", "b"],
            "low": Integer(1, 3, when={"mode": ["a"]}),
            "high": (7, 9),
            "size": Integer(0, 20, within={("low", "high"): lambda low, high: (low, high)}),
            "spare": Categorical([1], when={("low", "high"): lambda low, high: low is None or high > 8}),
        }
    )
    assert space.decode_positions([0, 0, 0, 1, 0]) == {"mode": "a", "low": 1, "high": 7, "size": 7}
    assert space.decode_positions([1, 0, 0, 1, 0]) == {"mode": "b", "high": 7, "size": 20, "spare": 1}
    assert space.constraining_mask == [True, True, True, False, False]


def test_real_with_digits_stays_in_range():
    assert set(map(Real(0.04, 0.26, digits=1).decode_position, GRID)) == {0.04, 0.1, 0.2, 0.26}
    assert set(map(Real(0, 1, digits=1).narrow_range(0.14, 0.36).decode_position, GRID)) == {0.2, 0.3}
    assert Real(0, 1, digits=1).narrow_range(0.11, 0.19) is None


@pytest.mark.parametrize(
    ("create_parameter", "message"),
    [
        (lambda: (-1e308, 1e308), "wider than a float"),
        (lambda: (0, 10**400), "integers must be within"),
        (lambda: Real(0, 1, digits=10**400), "digits must be"),
        (lambda: Real(1, 2, log="no"), "log must be True or False"),
        (lambda: Real(1, 2, log=np.ones(2)), "log must be True or False"),
        (lambda: Categorical(range(10**30)), "at most 1,000,000 choices"),
        (lambda: Real(0, 1, when={"a": ["many"]}), "A value of a in the condition of b"),
        (lambda: Real(0, 1, within={"a": lambda _: None}), "must give a pair of numbers"),
        (lambda: Real(0, 1, within={"a": lambda _: (float("nan"), 1)}), "must give a pair of numbers"),
    ],
)
def test_space_with_unsampleable_parameter_raises_input_error(create_parameter, message):
    with pytest.raises(InputError, match=message):
        Space({"a": (1, 9), "b": create_parameter()}).decode_positions([0.5, 0.5])


def test_validate_setting_with_large_or_unrounded_values_preserves_them():
    setting = {"seed": 2**62 + 1, "steps": 10**15 - 1, "rate": 0.104, "extra": "on"}
    space = {"seed": (0, 2**63), "steps": Integer(1, 10**15, log=True), "rate": Real(0, 1, digits=2)}
    space["extra"] = Categorical(["on"], when={"rate": lambda rate: rate > 0.1})
    assert Space(space).validate_setting(setting) == setting


def test_condition_with_array_choice_matches_by_identity():
    first, second = np.ones(2), np.zeros(2)
    space = Space({"a": [first, second], "b": Real(0, 1, when={"a": [second]})})
    assert ["b" in space.decode_positions([position, 0.5]) for position in (0, 1)] == [False, True]
