"""Solve a large game on a subset of its indices, adding those that violate optimality."""

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import Candidate, SolverAdapter
from dynamics.equilibrium.interior.solver import InteriorPointSolver

MAX_ROUNDS = 200
# The following are relative to the value. Scores this close are taken as tied.
TIE_TOLERANCE = 1e-9
# An index that scores this far below the best is dropped, but only once, so that none cycles.
DROP_THRESHOLD = 0.1
# A coarse solution suffices to identify the missing indices.
COARSE_TOLERANCE = 1e-3
MAX_TIE_COUNT = 500
WARM_UP_STEPS = 12
# This keeps every weight positive during the warm-up.
MIN_WARM_UP_FACTOR = 1e-6


class _WorkingSet:
    """One player's working set. A larger score is better for that player."""

    def __init__(self, size: int, required: Array | None, batch_size: int) -> None:
        self.batch_size, self.is_included = batch_size, np.full(size, required is None)
        if required is not None:
            self.is_included[required] = True
        self.required, self.is_pinned = self.is_included.copy(), self.is_included.copy()

    def find_missing(self, scores: Array, margin: float) -> Array:
        """Return the excluded indices that score more than `margin` above every included one."""
        best_score = scores[self.is_included].max(initial=-np.inf)
        return np.flatnonzero((scores > best_score + margin) & ~self.is_included)

    def add_indices(self, candidates: Array, scores: Array) -> None:
        """Add the best candidates, preferring those whose scores are distinct."""
        distinct = candidates[np.unique(scores[candidates], return_index=True)[1]]
        capacity = max(self.batch_size, self.is_included.sum() // 4)
        self.is_included[distinct[-capacity:]] = True
        repeated = candidates[~self.is_included[candidates]]
        self.is_included[repeated[: max(0, capacity - len(distinct))]] = True

    def drop_indices(self, scores: Array, weights: Array, scale: float) -> None:
        """Remove the indices that have a low score and little weight, unless they are pinned."""
        deficit = (scores[self.is_included].max() - scores) / scale
        is_weak = deficit > np.maximum(DROP_THRESHOLD, weights * self.batch_size)
        is_dropped = self.is_included & ~self.is_pinned & is_weak
        self.is_included &= ~is_dropped
        self.is_pinned |= is_dropped


class WorkingSetSolver:
    """Find the equilibrium or, if `is_mu_fixed`, the best responses to a sequence of μ.

    `tolerance` is the V at which to stop, relative to the value.
    """

    def __init__(self, adapter: SolverAdapter, tolerance: float, is_mu_fixed: bool = False) -> None:
        game, batch_size = adapter.game, adapter.get_batch_size()
        arms, scenarios = adapter.get_initial_working_set()
        self.adapter, self.tolerance, self.is_mu_fixed = adapter, tolerance, is_mu_fixed
        self.subsets = (
            _WorkingSet(game.n_arms, arms, batch_size),
            _WorkingSet(game.n_scenarios, None if is_mu_fixed else scenarios, batch_size),
        )
        self.solver: InteriorPointSolver | None = None
        self.scale, self.scores = 0.0, (np.empty(0), np.empty(0))
        if arms is None and (is_mu_fixed or scenarios is None):
            self.solver = InteriorPointSolver(adapter, is_mu_fixed)

    def find_equilibrium(self) -> tuple[Array, Array]:
        """Return the equilibrium (p, μ) of the full game."""
        point = self._solve_game(None)
        # Equivalent arms get equal weights only if they are all in the working set.
        if not self._is_complete() and self._add_tied_indices():
            return self._solve_game(None, is_seeded=True)
        return point

    def find_best_response(self, mu: Array) -> Array:
        """Return the maximiser of F(·, μ), starting from the previous working set."""
        self.subsets[0].is_pinned = self.subsets[0].required.copy()
        return self._solve_game(mu, is_seeded=self.solver is not None)[0]

    def _solve_game(self, mu: Array | None, is_seeded: bool = False) -> tuple[Array, Array]:
        arms, scenarios = self.subsets
        if not is_seeded and not (arms.is_included.all() and scenarios.is_included.any()):
            self._seed_working_sets(mu)
        tolerance = self.tolerance if is_seeded else max(self.tolerance, COARSE_TOLERANCE)
        for _ in range(MAX_ROUNDS):
            if self._is_complete():
                return self._solve_subgame(mu, self.tolerance)
            point = self._solve_subgame(mu, tolerance)
            if not self._update_working_sets(point, tolerance):
                if tolerance == self.tolerance:
                    break
                tolerance = self.tolerance
        return point

    def _is_complete(self) -> bool:
        return all(subset.is_included.all() for subset in self.subsets)

    def _seed_working_sets(self, mu: Array | None) -> None:
        """Start from the indices that gain most weight in a few multiplicative updates."""
        game, (arms, scenarios) = self.adapter.game, self.subsets
        p, weights = np.ones(game.n_arms), np.ones(game.n_scenarios) if mu is None else mu.copy()
        for step in range(WARM_UP_STEPS):
            D, g, _ = self.adapter.evaluate_scores(p / p.sum(), weights / weights.sum())
            offset = abs(D.min()) + game.cancellation_scale
            if mu is None:
                weights *= offset / (offset + D - D.min())
                weights /= weights.max()
            if step:  # Before the first update of μ, the easiest scenarios dominate g.
                scale = abs(g.max()) + 2 * game.cancellation_scale
                p *= 1 + MIN_WARM_UP_FACTOR + (g - g.max()) / scale
        arms.add_indices(np.flatnonzero(~arms.is_included), p)
        scenarios.add_indices(np.flatnonzero(~scenarios.is_included), weights)

    def _solve_subgame(self, mu: Array | None, tolerance: float) -> tuple[Array, Array]:
        arms, scenarios = (np.flatnonzero(subset.is_included) for subset in self.subsets)
        if self.solver is None:
            subgame = type(self.adapter)(self.adapter.restrict_game(arms, scenarios))
            self.solver = InteriorPointSolver(subgame, self.is_mu_fixed)
        p, weights = (np.zeros(len(subset.is_included)) for subset in self.subsets)
        if mu is None:
            p[arms], weights[scenarios] = self.solver.find_equilibrium(tolerance)
        else:
            p[arms], weights = self.solver.find_best_response(mu, tolerance), mu
        self.scale = self.solver.state.scale
        return p, weights

    def _update_working_sets(self, point: tuple[Array, Array], tolerance: float) -> bool:
        """Exchange unused indices for missing ones, and return whether any was missing."""
        D, g, _ = self.adapter.evaluate_scores(*point)
        self.scores = scores = g, -D
        missing = self._find_missing(tolerance * self.scale)
        if not any(map(len, missing)):
            return False
        for subset, values, weights, candidates in zip(self.subsets, scores, point, missing):
            subset.drop_indices(values, weights, self.scale)
            subset.add_indices(candidates, values)
        self.solver = None
        return True

    def _find_missing(self, margin: float) -> list[Array]:
        return [subset.find_missing(row, margin) for subset, row in zip(self.subsets, self.scores)]

    def _add_tied_indices(self) -> bool:
        has_added = False
        for subset, tied in zip(self.subsets, self._find_missing(-TIE_TOLERANCE * self.scale)):
            if 0 < len(tied) <= MAX_TIE_COUNT:
                subset.is_included[tied] = subset.is_pinned[tied] = True
                self.solver, has_added = None, True
        return has_added


def find_candidate(adapter: SolverAdapter, tolerance: float) -> Candidate:
    """Return an approximate equilibrium, by the model's method if it has one."""
    candidate = adapter.solve_directly(tolerance)
    return candidate or (*WorkingSetSolver(adapter, tolerance).find_equilibrium(), None)
