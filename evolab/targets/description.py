"""The description of a tuning target: its parameter space and problem names, without its code."""

import dataclasses
import functools
import random
from collections.abc import Mapping, Sequence
from typing import Any

from evolab.errors import InputError
from evolab.tuning.space import Setting, Space
from evolab.tuning.summary import ObjectiveDirections

MAX_INITIAL_SETTINGS, MAX_BASELINES = 50, 5
DEFAULT_PROBLEM_NAME = "the problem"
"""The name of the problem `None`, which the target receives if no problems are specified."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetDescription:
    """The properties of a target that a tuning needs. It holds no executable code."""

    label: str
    space: Space
    problems: Sequence[str]
    test_problems: Sequence[str] = ()
    initial_settings: Mapping[str, Setting] = dataclasses.field(default_factory=dict)
    """The settings to evaluate first, by name. The first is the baseline."""
    default_setting: Setting | None = None
    """The baseline if there are no initial settings. It takes no part in the search."""
    default_setting_name: str = "the default"
    max_baselines: int | None = MAX_BASELINES
    maximise: bool = False
    maximised_problems: frozenset[str] = frozenset()
    """The problems that are maximised even if `maximise` is False."""
    failure_cost: float | None = None
    """The value that a failed run counts as, in the target's own direction."""
    deterministic: bool = False
    """Whether the target ignores its seed, so that each setting needs one run per problem."""
    has_paper_protocol: bool = False
    """Whether a tuning may omit its budget to follow the paper's protocol."""
    sampled: bool = False
    """Whether the problems are a sample, of which a tuning uses as many as its budget allows."""

    @functools.cached_property
    def all_problems(self) -> tuple[str, ...]:
        """The training problems, then the test problems. `RunRequest.problem_index` indexes this tuple."""
        return *self.problems, *self.test_problems

    @property
    def baselines(self) -> dict[str, Setting]:
        """The first `max_baselines` initial settings, with which the winner is compared."""
        return dict(list(self.initial_settings.items())[: self.max_baselines])

    @property
    def test_baselines(self) -> dict[str, Setting]:
        """The settings that run on the test problems beside the winner, by name."""
        if self.initial_settings or self.default_setting is None:
            return dict(list(self.initial_settings.items())[:MAX_BASELINES])
        return {self.default_setting_name: self.default_setting}

    @property
    def first_baseline(self) -> Setting | None:
        """The first initial setting, or else `default_setting`."""
        return next(iter(self.initial_settings.values()), self.default_setting)

    def create_directions(self, problems: Sequence[str]) -> ObjectiveDirections:
        return ObjectiveDirections(
            problems, [self.maximise or name in self.maximised_problems for name in problems]
        )


def sample_indices(sample_size: int, population_size: int, seed: int) -> list[int]:
    """Return the sorted indices of a uniform random sample without replacement.

    Instances are often listed by size or kind, so a prefix would be biased.
    """
    return sorted(random.Random(seed).sample(range(population_size), min(sample_size, population_size)))


def validate_initial_settings(space: Space, raw_settings: Any) -> dict[str, Setting]:
    """Return the valid, distinct settings by name. `raw_settings` is a setting, a list or a dict by name."""
    if raw_settings is None:
        return {}
    if (
        isinstance(raw_settings, Mapping)
        and raw_settings
        and all(isinstance(setting, Mapping) for setting in raw_settings.values())
    ):
        is_keyed_by_name = not raw_settings.keys() <= space.parameters.keys() or all(
            setting and setting.keys() <= space.parameters.keys() for setting in raw_settings.values()
        )
    else:
        is_keyed_by_name = False
    if not is_keyed_by_name:
        settings = raw_settings if isinstance(raw_settings, list | tuple) else [raw_settings]
        raw_settings = {
            format_initial_setting_name(index, len(settings)): setting
            for index, setting in enumerate(settings)
        }
    if len(raw_settings) > MAX_INITIAL_SETTINGS:
        raise InputError(
            f"start may have at most {MAX_INITIAL_SETTINGS} settings, not {len(raw_settings):,}."
        )
    distinct_settings: dict[object, tuple[str, Setting]] = {}
    for name, setting in raw_settings.items():
        validated_setting = space.validate_setting(setting)
        distinct_settings.setdefault(space.get_setting_key(validated_setting), (str(name), validated_setting))
    return dict(distinct_settings.values())


def format_initial_setting_name(index: int, setting_count: int) -> str:
    return "the starting point" if setting_count == 1 else f"starting point {index + 1}"
