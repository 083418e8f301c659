"""Regression tests for failures found by fuzzing."""

import pytest

from evolab.errors import InputError
from tests.fuzz.text_inputs import FUZZ_TARGETS


@pytest.mark.parametrize(
    ("parser", "text", "message"),
    [
        ("weights", "1e308,1,1e308", "sum of the weights"),
        ("starts", '{"a": ' * 5000, "not JSON"),
        ("starts", '{"rate": ' + "9" * 5000 + "}", "not JSON"),
        ("problems", "a" * 300 + "@0123456789ab", "no copy"),
    ],
    ids=lambda text: text[:12],
)
def test_parser_regression_case_raises_input_error(tmp_path, parser, text, message):
    with pytest.raises(InputError, match=message):
        FUZZ_TARGETS[parser].check(text, tmp_path)
