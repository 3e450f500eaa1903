"""The Python driver of the interior-point method."""

import math

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import MIN_BLAS_ARM_COUNT, SolverAdapter
from dynamics.equilibrium.interior.arrowhead import create_arrowhead_system
from dynamics.equilibrium.interior.barrier import follow_central_path
from dynamics.equilibrium.interior.dense import create_dense_system
from dynamics.equilibrium.interior.newton import NewtonSystem
from dynamics.equilibrium.interior.polish import polish_once
from dynamics.equilibrium.interior.state import InteriorPointState, is_solved
from dynamics.equilibrium.interior.steps import take_steps
from dynamics.progress import run_in_slices

# A small game finishes within this many operations, without the overhead of `run_in_slices`.
FIRST_CALL_OPERATIONS = 50_000_000
# A larger relative V at the end of a run is not due to rounding error.
MIN_STALLED_V = 1e-8
# The least relative V assumed of a model's estimate, and its least centrality.
MIN_START_GAP, START_CENTRALITY = 1e-3, 0.2


class InteriorPointSolver:
    """Find the equilibrium or, if `is_mu_fixed`, the best responses to a sequence of μ."""

    def __init__(self, adapter: SolverAdapter, is_mu_fixed: bool = False) -> None:
        self.adapter, self.n_arms = adapter, adapter.game.n_arms
        size = self.n_arms + adapter.game.n_scenarios
        block_offsets = [0, self.n_arms] if is_mu_fixed else [0, self.n_arms, size]
        rounding_error, min_scale = adapter.estimate_rounding_error()
        point, scores, trial, trial_scores, best_point = np.empty((5, size))
        slack, trial_slack, target, velocity, slack_velocity, curvature, slack_curvature = np.empty(
            (7, block_offsets[-1])
        )
        self.state = InteriorPointState(
            oracle=adapter.oracle,
            system=_create_system(adapter, block_offsets),
            rounding_error=max(rounding_error, EPSILON),
            min_scale=min_scale,
            point=point,
            scores=scores,
            slack=slack,
            trial=trial,
            trial_scores=trial_scores,
            trial_slack=trial_slack,
            target=target,
            velocity=velocity,
            slack_velocity=slack_velocity,
            curvature=curvature,
            slack_curvature=slack_curvature,
            support=np.zeros(block_offsets[-1], dtype=bool),
            best_point=best_point,
        )

    def find_equilibrium(self, tolerance: float) -> tuple[Array, Array]:
        """Return (p, μ), with exact zeros in p unless the gradient is singular there.

        A second call, with a smaller `tolerance`, resumes from the last point.
        """
        state, n = self.state, self.n_arms
        if not state.step_count:
            self._reset_state()
            if estimate := self.adapter.estimate_equilibrium():
                state.point[:] = self._centre_point(*estimate)
        self._run_steps(tolerance, inactive_budget=0.0)
        if not is_solved(state) or self.adapter.is_singular(state.best_point[:n]):
            self._reset_state()
            self._run_steps(tolerance, inactive_budget=tolerance / 2)
        is_stalled = state.best_V > max(tolerance, MIN_STALLED_V) * state.scale
        if is_stalled and self.adapter.has_hessian_jumps:
            start = follow_central_path(self.adapter, np.full(n, 1 / n))
            for inactive_budget in (0.0, tolerance / 2):
                state.point[:], state.step_count = start, 0
                self._run_steps(tolerance, inactive_budget)
                if is_solved(state):
                    break
        return state.best_point[:n].copy(), state.best_point[n:].copy()

    def find_best_response(self, mu: Array, tolerance: float) -> Array:
        """Return the maximiser of F(·, μ), trying the support of the previous response first."""
        state, n = self.state, self.n_arms
        state.point[n:], state.best_V = mu, np.inf
        if not (state.step_count and state.tolerance == tolerance and polish_once(state)):
            self._reset_state()
            self._run_steps(tolerance, inactive_budget=tolerance / 2)
        return state.best_point[:n].copy()

    def _centre_point(self, p: Array, mu: Array) -> Array:
        """Return (p, μ) with each weight raised so that its product with its slack is not small."""
        D, g, _ = self.adapter.evaluate_scores(p, mu)
        point, deficits = np.r_[p, mu], np.r_[g.max() - g, D - D.min()]
        V = max(point @ deficits, MIN_START_GAP * abs(D.min()))
        return np.maximum(point, START_CENTRALITY * V / len(point) / (deficits + V))

    def _reset_state(self) -> None:
        state = self.state
        state.point[: len(state.slack)], state.step_count = 1.0, 0
        state.trial[:] = state.point

    def _run_steps(self, tolerance: float, inactive_budget: float) -> None:
        state = self.state
        state.tolerance, state.inactive_budget = tolerance, inactive_budget

        def advance_slice(max_steps: int) -> float | None:
            is_running = take_steps(state, max_steps)
            return _count_digits(state.best_V / state.scale) if is_running else None

        if take_steps(state, 1 + FIRST_CALL_OPERATIONS // (self.n_arms**2 * len(state.point))):
            run_in_slices("Solving", _count_digits(tolerance), advance_slice)
        self.adapter.game.raise_if_failed(state.oracle)


def _create_system(adapter: SolverAdapter, block_offsets: list[int]) -> NewtonSystem:
    """Return the Newton system whose storage suits the game's sparsity and size."""
    if (pattern := adapter.get_arrowhead_pattern()) is not None:
        return create_arrowhead_system(block_offsets, pattern)
    if block_offsets[1] < MIN_BLAS_ARM_COUNT:
        return create_dense_system(block_offsets)
    from dynamics.equilibrium.interior.blocked import create_blocked_system

    return create_blocked_system(block_offsets, adapter)


def _count_digits(error: float) -> float:
    return math.log10(1 / min(max(error, EPSILON), 1.0))
