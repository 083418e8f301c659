"""Estimation-of-distribution algorithms (EDAs), which sample children from a model fitted to selected parents."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from evolab.algorithms.member import Context, Linkage
from evolab.algorithms.memory_estimation import Allocator
from evolab.algorithms.population import Population, evaluate_genomes
from evolab.algorithms.population_doubling import Doubling
from evolab.algorithms.replacement import Replacement
from evolab.algorithms.selection import Parents, TournamentSelection
from evolab.kernels.bits import Words, count_words


class Model(Protocol):
    """A probabilistic model of the selected parents."""

    def fit(self, parents: Parents) -> None: ...

    def sample(self, parents: Parents, children: Words) -> None:
        """Fill `children` from the model that was fitted to `parents`."""

    def get_linkage(self) -> Linkage: ...


class Eda:
    """A generational algorithm: select parents, fit `model`, sample and evaluate children, apply `replacement`."""

    def __init__(
        self, context: Context, capacity: int, allocate: Allocator, model: Model, replacement: Replacement
    ) -> None:
        self._context, self._model, self._replacement = context, model, replacement
        self._selection = TournamentSelection(context, capacity, allocate)
        max_children = replacement.count_children(capacity)
        self._children = allocate((max_children, count_words(context.length)), np.uint64)
        self._scores = allocate((max_children,), np.float64)

    def run_generation(self, population: Population) -> None:
        child_count = self._replacement.count_children(population.size)
        children, scores = self._children[:child_count], self._scores[:child_count]
        parents = self._selection.select_parents(population)
        self._model.fit(parents)
        self._model.sample(parents, children)
        evaluate_genomes(self._context.evaluator, children, scores)
        self._replacement.insert_children(population, children, scores)

    def get_linkage(self) -> Linkage:
        return self._model.get_linkage()


def doubling_eda(
    context: Context,
    initial_size: int,
    model_factory: Callable[[Context, int, Allocator], Model],
    replacement_factory: Callable[[Context, int, Allocator], Replacement],
) -> Doubling:
    """Return a member that runs an `Eda` with the given model and replacement under population doubling."""

    def build_eda(capacity: int, allocate: Allocator) -> Eda:
        arguments = context, capacity, allocate
        return Eda(*arguments, model_factory(*arguments), replacement_factory(*arguments))

    return Doubling(context, initial_size, build_eda)
