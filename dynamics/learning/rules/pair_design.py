"""Least squares for the differences of targets, and the design that minimises their variance."""

import numpy as np

from dynamics.arrays import Array, Indices
from dynamics.learning.model import BanditModel

# The design is within this fraction of the least possible variance, unless the steps run out.
DESIGN_TOLERANCE = 0.01
MAX_DESIGN_STEPS = 1000
# Relative to 1/K: an arm with less weight is dropped, unless it is one of the spanning arms.
MIN_RELATIVE_WEIGHT = 1e-3
MAX_CACHED_DESIGNS = 1024


def _compute_pair_variances(whitened_targets: Array) -> Array:
    from scipy.spatial.distance import cdist

    return cdist(whitened_targets, whitened_targets, "sqeuclidean")


class PairDesigner:
    """The features of a Gaussian bandit, in a basis that whitens one pull of each arm."""

    def __init__(self, model: BanditModel) -> None:
        features = model.compute_sample_means(np.eye(model.parameter_count)).T
        self.spanning_arms, self.deviations = model.select_spanning_arms(), np.sqrt(model.variances)
        arms = features[: model.n_arms] / self.deviations[:, None]
        scales = np.linalg.norm(arms, axis=0)
        scales[scales == 0] = 1
        left, singular_values, right = np.linalg.svd(arms / scales, full_matrices=False)
        rank = len(self.spanning_arms)
        targets = features[model.item_indices]
        self.arms = left[:, :rank]
        self.targets = targets / scales @ right[:rank].T / singular_values[:rank]
        first_indices = np.unique(targets, axis=0, return_index=True)[1]
        self.is_distinct = np.isin(np.arange(len(targets)), first_indices)
        self._designs: dict[bytes, tuple[Array, float]] = {}

    def _whiten_features(self, weights: Array, active: Indices) -> tuple[Array, Array]:
        """Return the arms and the centred `active` targets, in a basis that whitens `weights`."""
        transform = np.linalg.inv(np.linalg.cholesky(self.arms.T * weights @ self.arms)).T
        return self.arms @ transform, (self.targets[active] - self.targets[active[0]]) @ transform

    def fit_targets(self, active: Indices, counts: Array, sums: Array) -> tuple[Array, Array]:
        """Return the means of the `active` targets, less the first, and the pairs' variances."""
        arms, targets = self._whiten_features(counts, active)
        return targets @ (sums / self.deviations @ arms), _compute_pair_variances(targets)

    def solve_design(self, active: Indices) -> tuple[Array, float]:
        """Return the design that minimises the largest variance of a pair, and that variance."""
        if (solution := self._designs.get(active.tobytes())) is None:
            solution = self._optimize_design(active)
            if len(self._designs) < MAX_CACHED_DESIGNS:
                self._designs[active.tobytes()] = solution
        return solution

    def _optimize_design(self, active: Indices) -> tuple[Array, float]:
        """Alternate multiplicative updates of the design and of weights μ on the pairs.

        Let v be the mean variance under μ, and g minus its gradient. No design has a largest
        variance below v²/max g, which gives the stopping test.
        """
        K = len(self.arms)
        design, mu = np.full(K, 1 / K), np.ones((len(active), len(active)))
        best_design, upper, lower = design, np.inf, 0.0
        for _ in range(MAX_DESIGN_STEPS):
            arms, targets = self._whiten_features(design, active)
            variances = _compute_pair_variances(targets)
            if variances.max() < upper:
                best_design, upper = design, variances.max()
            mu *= np.sqrt(variances)
            mu = np.maximum(mu / mu.sum(), 1e-100)
            moments = 2 * targets.T @ (mu.sum(axis=1)[:, None] * targets - mu @ targets)
            g = np.maximum(np.sum(arms @ moments * arms, axis=1), 0)
            lower = max(lower, (design @ g) / g.max() * (design @ g))
            if upper <= (1 + DESIGN_TOLERANCE) * lower:
                break
            design = design * np.sqrt(g)
            design = np.maximum(design / design.sum(), MIN_RELATIVE_WEIGHT / K / 10)
        design = np.where(best_design < MIN_RELATIVE_WEIGHT / K, 0, best_design)
        design[self.spanning_arms] = best_design[self.spanning_arms]
        design /= design.sum()
        return design, float(
            _compute_pair_variances(self._whiten_features(design, active)[1]).max()
        )
