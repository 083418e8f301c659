"""Validation of the values in an evolab.toml."""

import pytest

from evolab.errors import InputError
from evolab.manifest import DIRECTORIES_VARIABLE, load_manifest_entries


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("target = nan", "finite numbers"),
        ("target = 0x" + "f" * 5000, "finite numbers"),
        ('description = "\\u0000"', "without NUL"),
        ("target = true", "cannot be True"),
        ("target = " + "[" * 2000 + "]" * 2000, "nested too deeply"),
        ("target" + ".a" * 20_000 + " = 1", "nested too deeply"),
        ('description = "\udce9"', "not UTF-8"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_manifest_invalid_value_raises_input_error(tmp_path, monkeypatch, line, message):
    text = f'[problems.cut]\nfile = "a.txt"\n{line}'
    (tmp_path / "evolab.toml").write_bytes(text.encode(errors="surrogateescape"))
    monkeypatch.setenv(DIRECTORIES_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=message):
        load_manifest_entries("problems")
