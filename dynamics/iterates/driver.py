"""The Python driver of the compiled loop of update (4)."""

import numpy as np

from dynamics._jit import schedule_compilation
from dynamics._jit.simd import allocate_padded
from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.iterates.block_bounds import MIN_SCORE_COUNT, create_block_bounds
from dynamics.iterates.scores import Scores
from dynamics.iterates.steps import IterationState, select_with_bounds, take_steps
from dynamics.progress import run_in_slices


def create_iteration_state(
    game: Game, rule: str, n0: int, start: Array, seed: int | None, *, is_incremental: bool = True
) -> IterationState:
    """Return the state at iterate `n0`. It uses the model's updater if `is_incremental`."""
    K, X = game.n_arms, game.n_scenarios
    oracle = game.create_oracle()
    (mu, D), (g,) = allocate_padded(2, X)[:, :X], allocate_padded(1, K)[:, :K]
    scores = Scores(
        p=np.empty(K),
        mu=mu,
        D=D,
        g=g,
        candidate_arms=np.arange(K),
        candidate_count=K,
        cancellation_scale=game.cancellation_scale,
        is_vanilla=rule == "vanilla",
        D_bounds=create_block_bounds(X),
        g_bounds=create_block_bounds(K),
    )
    updater = game.create_updater(oracle, scores) if is_incremental else None
    uses_bounds = updater and updater.maintains_bounds and max(K, X) >= MIN_SCORE_COUNT
    return IterationState(
        oracle=oracle,
        scores=scores,
        is_simultaneous=rule == "simultaneous",
        n=n0,
        start=n0 * start,
        counts=np.zeros(K + X),
        tie_key=0 if seed is None else int(np.random.default_rng(seed).integers(1, 2**63)),
        updater=updater.state if updater else scores,
        prepare=updater.prepare if updater else None,
        update=updater.update if updater else None,
        evaluate=updater.evaluate if updater else None,
        select_with_bounds=select_with_bounds if uses_bounds else None,
    )


class IterationDriver:
    """Run update (4) from iterate `n0`, whose p and μ are concatenated in `start`."""

    def __init__(self, game: Game, rule: str, n0: int, start: Array, seed: int | None) -> None:
        schedule_compilation(take_steps)
        self.game = game.remove_offset()[0]
        self.state = create_iteration_state(self.game, rule, n0, start, seed)

    def resume_from(self, n: int, counts: Array) -> None:
        """Move to iterate `n`, whose arms and scenarios have the given `counts`."""
        self.state.counts[:] = counts
        self.state.n, self.state.is_stale, self.state.tie_count = n, True, 0

    def record_counts(self, checkpoint_steps: Array, *, reevaluate: bool = False) -> Array:
        """Step through the increasing `checkpoint_steps`, and return a row of counts for each."""
        stepper, first_n = self.state, self.state.n
        rows = np.empty((len(checkpoint_steps), len(stepper.counts)))
        stepper.recorded_count = 0

        def advance_slice(step_count: int) -> float | None:
            take_steps(stepper, stepper.n + step_count, checkpoint_steps, rows, reevaluate)
            self.game.raise_if_failed(stepper.oracle)
            return stepper.n - first_n if stepper.recorded_count < len(checkpoint_steps) else None

        run_in_slices("Iterating", checkpoint_steps[-1] - first_n, advance_slice)
        return rows
