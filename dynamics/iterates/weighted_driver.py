"""The Python driver of the compiled loop with any step sizes and a temperature."""

import numpy as np

from dynamics._jit import schedule_compilation
from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.iterates.driver import create_iteration_state
from dynamics.iterates.step_sizes import MAX_BATCH_SIZE, compute_step_sizes
from dynamics.iterates.weighted_steps import WeightedState, take_weighted_steps
from dynamics.progress import run_in_slices


class WeightedDriver:
    """Run a built-in `rule` with the expressions `step_sizes` for p and μ, from any iterate."""

    def __init__(
        self,
        game: Game,
        rule: str,
        step_sizes: tuple[str, str],
        temperature: float,
        seed: int | None,
    ) -> None:
        schedule_compilation(take_weighted_steps)
        self.game, self.step_sizes = game.remove_offset()[0], step_sizes
        K, X = game.n_arms, game.n_scenarios
        self.state = WeightedState(
            iteration=create_iteration_state(
                self.game, rule, 0, np.empty(0), seed, is_incremental=not temperature
            ),
            p=np.empty(K),
            mu=np.empty(X),
            totals=np.empty(2),
            clocks=np.empty(2),
            clock_errors=np.empty(2),
            temperature=temperature,
            q=np.empty(K),
            nu=np.empty(X),
        )

    def record_points(
        self, start: Array, first_n: int, checkpoint_steps: Array, *, reevaluate: bool = False
    ) -> tuple[Array, Array]:
        """Step from `start`, which is p and μ at `first_n`, through the `checkpoint_steps`.

        Return a row of p and μ for each of them, and a row of the two clocks, which start at 0.
        """
        state, iteration, last_n = self.state, self.state.iteration, checkpoint_steps[-1]
        state.p[:], state.mu[:] = start[: len(state.p)], start[len(state.p) :]
        state.clocks[:] = state.clock_errors[:] = 0.0
        iteration.n, iteration.is_stale, iteration.recorded_count = first_n, True, 0
        points = np.empty((len(checkpoint_steps), len(start)))
        clocks = np.empty((len(checkpoint_steps), 2))

        def advance_slice(step_count: int) -> float | None:
            stop_n = min(iteration.n + step_count, last_n)
            while True:
                batch_stop = min(iteration.n + MAX_BATCH_SIZE, stop_n)
                sizes = compute_step_sizes(self.step_sizes, iteration.n, batch_stop)
                take_weighted_steps(state, sizes, checkpoint_steps, points, clocks, reevaluate)
                self.game.raise_if_failed(iteration.oracle)
                if batch_stop == stop_n:
                    return stop_n - first_n if stop_n < last_n else None

        run_in_slices("Iterating", last_n - first_n, advance_slice)
        return points, clocks

    def interpolate_points(self, start: Array, first_n: int, last_n: int, times: Array) -> Array:
        """Return p and μ at `times` since the point `start`, which are reached by `last_n`."""
        n, clock = np.full(len(times), first_n), 0.0
        for batch_start in range(first_n, last_n - 1, MAX_BATCH_SIZE):
            batch_stop = min(batch_start + MAX_BATCH_SIZE, last_n - 1)
            ends = clock + compute_step_sizes(self.step_sizes, batch_start, batch_stop)[0].cumsum()
            n += np.searchsorted(ends, times, side="right")
            if (clock := ends[-1]) > times.max():
                break
        checkpoint_steps, order = np.unique(np.r_[n, n + 1], return_inverse=True)
        points, clocks = self.record_points(start, first_n, checkpoint_steps)
        before, after = np.split(order, 2)
        elapsed, duration = times - clocks[before, 0], clocks[after, 0] - clocks[before, 0]
        fraction = np.divide(elapsed, duration, out=np.zeros(len(times)), where=duration > 0)
        return points[before] + fraction.clip(0, 1)[:, None] * (points[after] - points[before])
