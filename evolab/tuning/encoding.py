"""The coordinates in which settings are modelled and perturbed."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from evolab.arrays import Reals
from evolab.tuning.parameters import Categorical, Parameter
from evolab.tuning.space import Space

_MARGIN = 0.02
_MAX_UNSTRETCHED_LEVEL_COUNT = 12


class SettingEncoder:
    """A converter between positions in [0, 1], model coordinates and feature vectors.

    A linear range is stretched by a logit near both bounds, where rates and sizes are often most sensitive.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        parameters = list(space.parameters.values())
        self.is_free = np.array([not parameter.is_fixed for parameter in parameters])
        self.is_unordered = np.array([parameter.type == "categorical" for parameter in parameters])
        self._level_counts = np.array([_count_levels(parameter) for parameter in parameters])
        self._is_stretched = np.array([not getattr(parameter, "log", True) for parameter in parameters]) & (
            (self._level_counts == 0) | (self._level_counts > _MAX_UNSTRETCHED_LEVEL_COUNT)
        )
        self.parameter_indices = np.repeat(
            np.arange(len(space)), np.where(self.is_unordered, self._level_counts, 1)
        )
        """The parameter index of each feature."""
        self._choice_indices = np.arange(len(self.parameter_indices)) - self.parameter_indices.searchsorted(
            self.parameter_indices
        )

    def to_coordinates(self, positions: Reals) -> Reals:
        stretched = 0.5 - logit(_MARGIN + (1 - 2 * _MARGIN) * positions) / (2 * logit(_MARGIN))
        return np.where(self._is_stretched, stretched, positions)

    def to_positions(self, coordinates: Reals) -> Reals:
        unstretched = (expit((1 - 2 * coordinates) * logit(_MARGIN)) - _MARGIN) / (1 - 2 * _MARGIN)
        return np.where(self._is_stretched, unstretched, coordinates).clip(0, 1)

    def compute_allowed_and_active(self, positions: Reals) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
        """Return (whether each row of `positions` is allowed, which parameters are active in each row)."""
        constraining_positions = self.snap_positions(positions)[:, self._space.constraining_mask]
        _, unique_indices, inverse_indices = np.unique(
            constraining_positions, axis=0, return_index=True, return_inverse=True
        )
        settings = [self._space.decode_positions(row) for row in positions[unique_indices].tolist()]
        active = np.array(
            [[name in setting for name in self._space.parameters] for setting in settings], bool
        )
        allowed = np.array([self._space.is_allowed(setting) for setting in settings], bool)
        return allowed[inverse_indices], active.reshape(-1, positions.shape[1])[inverse_indices]

    def encode_features(self, positions: Reals, is_active: NDArray[np.bool]) -> Reals:
        """Return centred features: one-hot for an unordered parameter, and 0 for an inactive or fixed one."""
        snapped = self.snap_positions(positions)
        features = np.where(
            self.is_unordered[self.parameter_indices],
            0.5 * (np.floor(snapped * self._level_counts)[:, self.parameter_indices] == self._choice_indices),
            self.to_coordinates(snapped)[:, self.parameter_indices] - 0.5,
        )
        return features * (is_active & self.is_free)[:, self.parameter_indices]

    def snap_positions(self, positions: Reals) -> Reals:
        """Move each discrete position to the centre of its cell, so that equal values have equal positions."""
        cells = np.minimum(np.floor(positions * self._level_counts), self._level_counts - 1)
        return np.where(self._level_counts, (cells + 0.5) / np.maximum(self._level_counts, 1), positions)


def _count_levels(parameter: Parameter) -> int:
    """Return the number of equal-width cells into which the values of `parameter` divide [0, 1], or 0."""
    if isinstance(parameter, Categorical):
        return len(parameter.choices)
    has_equal_cells = parameter.type == "integer" and not parameter.log and not parameter.within
    return (
        int(parameter.high - parameter.low + 1)
        if has_equal_cells and parameter.high - parameter.low < 1e6
        else 0
    )
