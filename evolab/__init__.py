"""Parameter tuning for evolutionary algorithms, and a parameter-less portfolio.

The public names are imported lazily, so that `import evolab` is fast.
"""

from evolab.errors import EvolabError, InputError
lazy from evolab.api.ask_tell import Tuner
lazy from evolab.api.solve import solve
lazy from evolab.api.tune import tune
lazy from evolab.tuning.parameters import Categorical, Integer, Ordinal, Real
lazy from evolab.tuning.space import Space

__all__ = [
    "Categorical",
    "EvolabError",
    "InputError",
    "Integer",
    "Ordinal",
    "Real",
    "Space",
    "Tuner",
    "solve",
    "tune",
]
