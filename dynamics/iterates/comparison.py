"""How closely the iterates follow the flow (5): their distance from it, and their residual."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.games.oracle import evaluate_scores_once
from dynamics.inputs import validate_array
from dynamics.iterates.run import Run
from dynamics.progress import show_progress
from dynamics.results import FrameData, Result
from dynamics.saved_format import register_saved_type

if TYPE_CHECKING:
    from dynamics.flow import Path

RESIDUAL_STEP_COUNT = 16
# Clocks that are proportional to within this relative error give the flow one constant speed.
SPEED_TOLERANCE = 1e-9
# The flow starts inside the simplex, whereas a step of size 1 ends at a vertex.
MIN_START_WEIGHT = 1e-300


@register_saved_type("comparison", "t n distance score_distance")
@dataclass(repr=False, eq=False)
class Comparison(Result):
    """The distance between a run and the flow, at each checkpoint that was compared.

    Attributes
    ----------
    t : ndarray, shape (checkpoint_count,)
        The flow's time.
    n : ndarray of int, shape (checkpoint_count,)
        The index of the iterate.
    distance : ndarray, shape (checkpoint_count,)
        The largest difference in any entry of p or μ.
    score_distance : ndarray, shape (checkpoint_count,)
        The largest difference in D or g = ∇ₚF, relative to their largest entry. It does not depend
        on how duplicate arms divide their weight.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.compare(fwsp.iterate(fwsp.load("three-arm"), 3, n0=100)).n.tolist()
    [100, 101, 102, 103]
    """

    exported = ("t", "n", "distance", "score_distance")

    t: Array
    n: Array
    distance: Array
    score_distance: Array

    def _build_frame_data(self) -> FrameData:
        """Return one row for each checkpoint."""
        return self.as_dict()

    def summary(self) -> str:
        """Return the largest distance and its time as a sentence."""
        worst = self.distance.argmax()
        return (
            f"From t = {self.t[0]:.4g} to {self.t[-1]:.4g} the iterates are within "
            f"{self.distance[worst]:.3g} of the flow; they are furthest at t = {self.t[worst]:.4g}."
        )


def compare(run: Run, path: "Path | None" = None, window: ArrayLike | None = None) -> Comparison:
    """Compute the distance between the iterates and the flow at each checkpoint.

    Parameters
    ----------
    run : Run
        The result of `iterate`.
    path : Path, optional
        The result of `integrate` on the same game. Checkpoints after its end are omitted. By
        default the flow is integrated from the first checkpoint in `window`, at the run's
        temperature and with speeds in the ratio of its two step sizes.
    window : array_like, shape (2,), optional
        The first and last time to compare. The default is the whole run.

    Returns
    -------
    Comparison
        The distances.

    Raises
    ------
    ProblemError
        If `window` is invalid or contains no checkpoint, or the two games differ in size.

    Examples
    --------
    >>> import fwsp
    >>> run = fwsp.iterate(fwsp.load("three-arm"), 70_000, n0=10_000)
    >>> bool(fwsp.compare(run).distance.max() < 1e-4)
    True
    """
    if not isinstance(run, Run) or isinstance(path, Run):
        raise ProblemError("compare takes a run from `iterate`, and then a path from `integrate`.")
    start, end = (0.0, run.t[-1]) if window is None else _validate_window(window)
    end = end if path is None else min(end, path.until)
    is_selected = (start <= run.t) & (run.t <= end)
    if not is_selected.any():
        raise ProblemError(f"The run has no checkpoint from t = {start:g} to {end:g}.")
    t, p, mu = run.t[is_selected], run.p[is_selected], run.mu[is_selected]
    if path is None:
        flow = _integrate_matching_flow(run, is_selected)
    elif (len(path.p0), len(path.mu0)) != (p.shape[1], mu.shape[1]):
        raise ProblemError(f"The run is of {run.game!r}, but the path is of {path.game!r}.")
    else:
        flow = path(t)
    distance = np.abs(np.hstack([p, mu]) - np.hstack(flow)).max(axis=1)
    return Comparison(
        t, run.n[is_selected], distance, _compute_score_distance(run.game, (p, mu), flow)
    )


def _integrate_matching_flow(run: Run, is_selected: Array) -> tuple[Array, Array]:
    """Return the flow at the selected checkpoints, started from the first of them.

    Where the ratio of the two step sizes varies, its mean between two checkpoints is μ's speed.
    """
    from dynamics.flow import integrate

    t, p, mu = run.t[is_selected], run.p[is_selected], run.mu[is_selected]
    mu_clock = t if run.clocks is None else run.clocks[is_selected, 1]
    t, mu_clock = t - t[0], mu_clock - mu_clock[0]
    is_proportional = np.allclose(mu_clock * t[-1], t * mu_clock[-1], rtol=SPEED_TOLERANCE, atol=0)
    ends = [0, len(t) - 1] if is_proportional else np.unique(t, return_index=True)[1].tolist()
    with show_progress("Comparing", t[-1]) as report:
        for first, last in pairwise([*ends[:-1], len(t) - 1]):
            times = t[first : last + 1] - t[first]
            speed = (mu_clock[last] - mu_clock[first]) / times[-1] if times[-1] else 1.0
            path = integrate(
                run.game,
                until=times[-1],
                p0=np.maximum(p[first], MIN_START_WEIGHT),
                mu0=np.maximum(mu[first], 0.0),
                speeds=(1.0, speed),
                temperature=run.temperature,
            )
            p[first : last + 1], mu[first : last + 1] = path(times)
            report(t[last])
    return p, mu


def residual(run: Run) -> Array:
    """Compute how far the iterates are from satisfying the differential inclusion (5).

    A solution of (5) moves towards a best response at all times, whereas a step does so only at its
    start. The residual is the relative regret of a step's two choices at the end of the step,
    averaged over the 16 steps after a checkpoint. It is O(1/n) for a smooth game.

    Parameters
    ----------
    run : Run
        The result of `iterate`.

    Returns
    -------
    ndarray, shape (checkpoint_count,)
        The residual at each checkpoint.

    Raises
    ------
    ProblemError
        If D or its gradient is not finite at one of those steps, or the run has its own step size,
        a temperature or a custom rule.

    Examples
    --------
    >>> import fwsp
    >>> from dynamics.iterates import residual
    >>> bool(residual(fwsp.iterate(fwsp.load("three-arm"), 10**5))[-1] < 1e-4)
    True
    """
    K, driver = run.game.n_arms, run.create_driver()
    means = []
    for n, counts in zip(run.n, np.rint(run.compute_counts())):
        driver.resume_from(n, counts)
        checkpoint_steps = n + np.arange(1, RESIDUAL_STEP_COUNT + 1)
        later_counts = driver.record_counts(checkpoint_steps)
        arms, scenarios = np.hsplit(np.diff(later_counts, axis=0, prepend=counts[None]), [K])
        D, g = _evaluate_rows(
            driver.game,
            *np.hsplit((driver.state.start + later_counts) / checkpoint_steps[:, None], [K]),
        )
        scale = driver.game.cancellation_scale
        regrets = _compute_regret(g, arms, scale) + _compute_regret(-D, scenarios, scale)
        means.append(np.mean(regrets))
    return np.array(means)


def _compute_regret(scores: Array, choices: Array, cancellation_scale: float) -> Array:
    best, chosen = scores.max(axis=1), scores[choices > 0]
    scale = np.maximum(np.abs(best), np.abs(chosen)) + cancellation_scale
    return np.divide(best - chosen, scale, out=np.zeros(len(scale)), where=scale > 0)


def _compute_score_distance(
    game: Game, run_points: tuple[Array, Array], path_points: tuple[Array, Array]
) -> Array:
    game, distances = game.remove_offset()[0], []
    for run_scores, path_scores in zip(
        _evaluate_rows(game, *run_points), _evaluate_rows(game, *path_points)
    ):
        scale = max(np.abs(run_scores).max(), np.abs(path_scores).max()) + game.cancellation_scale
        distances.append(np.abs(run_scores - path_scores).max(axis=1) / (scale or 1.0))
    return np.maximum(*distances)


def _evaluate_rows(game: Game, p: Array, mu: Array) -> tuple[Array, Array]:
    """Return D and g for each row of `p` and `mu`."""
    oracle, D, g = game.create_oracle(), np.empty(mu.shape), np.empty(p.shape)
    for row in zip(np.ascontiguousarray(p), np.ascontiguousarray(mu), D, g):
        evaluate_scores_once(oracle, *row)
    game.raise_if_failed(oracle)
    return D, g


def _validate_window(window: ArrayLike) -> tuple[float, float]:
    ends = validate_array("window", window, 1)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ProblemError("window must be a start and an end, in that order.")
    return ends[0], ends[1]
