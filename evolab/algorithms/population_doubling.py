"""Population doubling (Harik and Lobo, 1999): interleaved populations of doubling size replace a size parameter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evolab.algorithms.member import Context, Linkage, is_less_or_close
from evolab.algorithms.memory_estimation import Allocator, estimate_bytes, format_memory_note
from evolab.algorithms.population import Population

INTERLEAVING_RATIO = 4
MAX_POPULATION_SIZE = 2**27
"""The largest size at which counts and model scores are guaranteed not to overflow."""
STAGNATION_LIMIT = 50
"""At the memory limit, a population is dropped after this many generations without a better mean."""


class Generational(Protocol):
    """An algorithm with preallocated buffers to run generations of any population up to its capacity."""

    def run_generation(self, population: Any) -> None:
        """Run one generation of a population of the member's kind."""

    def get_linkage(self) -> Linkage:
        """Return the linkage of the most recent model."""


@dataclass
class _PopulationSlot:
    """A population's scheduling state. It outlives the population while a smaller one is active."""

    population: Population | None
    generation_count: int = 0
    evaluation_count: int = 0
    best_mean: float = -math.inf
    best_mean_generation: int = 0


class Doubling:
    """A `Member` that interleaves populations of doubling size, using `build_algorithm(capacity, allocate)`."""

    min_population_size = 4
    """The size of one tournament."""

    def __init__(
        self,
        context: Context,
        initial_size: int,
        build_algorithm: Callable[[int, Allocator], Generational],
        population_class: type[Population] = Population,
    ) -> None:
        self.best_mean_score = -math.inf
        self.largest_population = 0
        self.linkage: Linkage = []
        self.note: str | None = None
        self._context = context
        self._build_algorithm, self._population_class = build_algorithm, population_class
        self._algorithm: Generational | None = None
        self._next_size = max(self.min_population_size, initial_size)
        self._slots: list[_PopulationSlot] = []
        self._current_index = 0

    def step(self) -> bool:
        """Run one generation of the next scheduled population."""
        previous_count = self._context.evaluation_count
        slot = self._find_next_active_slot()
        if slot is None or slot.population is None:
            return False
        population = slot.population
        self._run_generation(population)
        slot.evaluation_count += self._context.evaluation_count - previous_count
        if population.mean > slot.best_mean:
            slot.best_mean, slot.best_mean_generation = population.mean, slot.generation_count
            self.best_mean_score = max(self.best_mean_score, population.mean)
        stagnant = (
            self.note is not None and slot.generation_count - slot.best_mean_generation >= STAGNATION_LIMIT
        )
        if population.converged or stagnant:
            slot.population = None
        else:
            self._drop_dominated_populations(slot.evaluation_count, population.mean)
        self._advance_schedule()
        return True

    def release_memory(self) -> None:
        self._algorithm = None
        self._slots.clear()
        self._current_index = 0

    def _find_next_active_slot(self) -> _PopulationSlot | None:
        while True:
            if self._current_index == len(self._slots) and not self._add_larger_population():
                if not self._slots:
                    return None
                self._current_index = 0
            if self._slots[self._current_index].population is not None:
                return self._slots[self._current_index]
            self._advance_schedule()

    def _run_generation(self, population: Population) -> None:
        assert self._algorithm is not None
        previous_best = self._context.best_score
        try:
            self._algorithm.run_generation(population)
        finally:
            if self._context.best_score > previous_best:
                self.linkage = self._algorithm.get_linkage()
        population.update_statistics(self._context)

    def _drop_dominated_populations(self, evaluation_count: int, mean: float) -> None:
        """Drop the smallest dominated population, and all between it and the current one.

        A population is dominated if it used at least `evaluation_count` evaluations and its mean is at most
        `mean`.
        """
        dominated = False
        for slot in self._slots[: self._current_index]:
            if slot.population is not None:
                dominated |= slot.evaluation_count >= evaluation_count and is_less_or_close(
                    slot.population.mean, mean
                )
                if dominated:
                    slot.population = None

    def _advance_schedule(self) -> None:
        """Select the next larger slot after every `INTERLEAVING_RATIO` generations, else the smallest."""
        slot = self._slots[self._current_index]
        slot.generation_count += 1
        self._current_index = 0 if slot.generation_count % INTERLEAVING_RATIO else self._current_index + 1
        while self._slots and self._slots[0].population is None:
            del self._slots[0]
            self._current_index = max(0, self._current_index - 1)

    def fits_in_memory(self) -> bool:
        """Return whether the next larger population fits in `max_bytes`. If not, set `note`."""
        size, length = self._next_size, self._context.length
        sizes = [size, *(slot.population.size for slot in self._slots if slot.population is not None)]
        required_bytes = estimate_bytes(
            lambda allocate: (
                self._build_algorithm(size, allocate),
                [self._population_class(length, population_size, allocate) for population_size in sizes],
            )
        )
        if required_bytes > self._context.max_bytes or size > MAX_POPULATION_SIZE:
            self.note = format_memory_note(
                self._memory_note_prefix, f"a population of {size:,}", required_bytes
            )
            return False
        return True

    def _add_larger_population(self) -> bool:
        """Start the next larger population, if memory allows."""
        if not self.fits_in_memory():
            return False
        size = self._next_size
        self._algorithm = None  # Free the old buffers before allocating the new ones.
        try:
            self._algorithm = self._build_algorithm(size, np.zeros)
            population = self._population_class(self._context.length, size, np.zeros)
        except MemoryError:
            self.release_memory()
            self.note = (
                f"{self._memory_note_prefix} for memory: "
                f"the system refused the memory for a population of {size:,}."
            )
            return False
        self.largest_population, self._next_size, self.note = size, 2 * size, None
        self._slots.append(_PopulationSlot(population))
        population.initialize_genomes(self._context)
        return True

    @property
    def _memory_note_prefix(self) -> str:
        return "Stopped doubling" if self.largest_population else "Sat out"


class MixingDoubling(Doubling):
    """GOMEA's variant of `Doubling`: it compares means only, and may start from two genomes."""

    min_population_size = 2

    def _run_generation(self, population: Population) -> None:
        """Also record the initial population's mean, since one generation is often most of a run."""
        if self.best_mean_score == -math.inf:
            population.update_statistics(self._context)
            self.best_mean_score = population.mean
        super()._run_generation(population)

    def _drop_dominated_populations(self, evaluation_count: int, mean: float) -> None:
        """Drop each smaller population with a mean below `mean`, and all smaller than it."""
        dominated = False
        for slot in reversed(self._slots[: self._current_index]):
            if slot.population is not None:
                dominated |= not is_less_or_close(mean, slot.population.mean)
                if dominated:
                    slot.population = None
