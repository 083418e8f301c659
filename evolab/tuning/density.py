"""Piecewise-constant probability densities on [0, 1], and REVAC's density model of a set of settings."""

import math
from typing import NamedTuple

import numpy as np

from evolab.arrays import Reals
from evolab.tuning.space import Space

_MIN_WIDTH = 1e-12


class Density(NamedTuple):
    """A piecewise-constant density on [0, 1], with `heights[i]` between `edges[i]` and `edges[i + 1]`."""

    edges: Reals
    heights: Reals

    @classmethod
    def from_intervals(cls, lows: Reals, highs: Reals) -> Density:
        """Return the equal mixture of uniform densities on [`lows`, `highs`], reflected at 0 and 1."""
        highs = np.maximum(highs, lows + _MIN_WIDTH)
        heights = np.tile(1 / (len(lows) * (highs - lows)), 3)
        starts = np.concatenate([lows, -highs, 2 - highs]).clip(0, 1)
        ends = np.concatenate([highs, -lows, 2 - lows]).clip(0, 1)
        edges = np.unique(np.concatenate([[0.0, 1.0], starts, ends]))
        covers = (starts <= edges[:-1, None]) & (edges[1:, None] <= ends)
        return cls(edges, (covers * heights).sum(axis=1))

    @classmethod
    def from_probabilities(cls, probabilities: Reals) -> Density:
        return cls(np.linspace(0, 1, len(probabilities) + 1), probabilities * len(probabilities))

    @property
    def information_bits(self) -> float:
        """The information ∫ p·log₂ p: 0 for the uniform density, and 1 more for each halving of the width."""
        masses = self.heights * np.diff(self.edges)
        return max(0.0, float(masses @ np.log2(np.where(self.heights > 0, self.heights, 1))))

    def compute_quantiles(self, probabilities: list[float]) -> list[float]:
        return [float(quantile) for quantile in np.interp(probabilities, self._compute_cdf(), self.edges)]

    def compute_histogram(self, bin_count: int) -> Reals:
        """Return the mean density in each of `bin_count` equal-width bins."""
        return (
            np.diff(np.interp(np.linspace(0, 1, bin_count + 1), self.edges, self._compute_cdf())) * bin_count
        )

    def _compute_cdf(self) -> Reals:
        return np.concatenate([[0.0], np.cumsum(self.heights * np.diff(self.edges))])


def compute_mutation_intervals(parents: Reals, smoothing: int) -> tuple[Reals, Reals]:
    """Return (lows, highs): the values `smoothing` ranks below and above each sorted parent, by parameter (column).

    The values are reflected at 0 and 1. Clamping them would make parameters without an effect appear relevant.
    """
    ordered = np.sort(parents, axis=0)
    mirrored = np.concatenate([-ordered[:smoothing][::-1], ordered, 2 - ordered[::-1][:smoothing]])
    return mirrored[: len(parents)], mirrored[2 * smoothing :]


def compute_category_probabilities(parents: Reals, choice_count: int) -> Reals:
    """Return each choice's probability: a random parent's choice, or a uniform one at a rate of 1/len(`parents`)."""
    frequencies = np.bincount(
        np.minimum(parents * choice_count, choice_count - 1).astype(int), minlength=choice_count
    ) / len(parents)
    return (1 - 1 / len(parents)) * frequencies + 1 / (len(parents) * choice_count)


def densities_around(space: Space, parents: Reals, smoothing: int | None = None) -> list[Density]:
    """Return each parameter's density around the positions `parents`.

    `smoothing` is an interval's half-width in ranks. It defaults to a quarter of the parent count.
    """
    if not len(parents):
        return [Density.from_probabilities(np.ones(1))] * len(space)
    lows, highs = compute_mutation_intervals(parents, smoothing or math.ceil(len(parents) / 4))
    return [
        Density.from_probabilities(
            compute_category_probabilities(parents[:, column], space.unordered_choice_counts[column])
        )
        if column in space.unordered_choice_counts
        else Density.from_intervals(lows[:, column], highs[:, column])
        for column in range(len(space))
    ]
