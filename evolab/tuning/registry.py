"""The registry of tuners by name. Listing the names imports no tuner, which keeps `--help` fast."""

import pkgutil
from collections.abc import Iterator, Mapping

from evolab.errors import check_choice
lazy from evolab.tuning.tuner import Tuner

_CLASS_PATHS = {
    "thompson": "thompson:ThompsonSamplingTuner",
    "revac": "revac:RevacTuner",
    "revac-racing": "revac_racing:RacingRevacTuner",
    "frace": "frace:IteratedFRace",
    "pareto": "pareto:Pareto",
}
DEFAULT_TUNER, PAPER_TUNER = "thompson", "revac"


class _LazyTunerRegistry(Mapping[str, type["Tuner"]]):
    def __getitem__(self, name: str) -> type[Tuner]:
        return pkgutil.resolve_name(f"{__package__}.{_CLASS_PATHS[name]}")

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASS_PATHS)

    def __len__(self) -> int:
        return len(_CLASS_PATHS)


TUNERS = _LazyTunerRegistry()


def resolve_tuner_name(name: str) -> str:
    """Return the registered tuner name for `name`, resolving "default". Raise InputError if it is unknown."""
    return DEFAULT_TUNER if check_choice("tuner", name, ["default", *TUNERS]) == "default" else name
