"""The public entry point of the integrator."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import schedule_compilation
from dynamics.arrays import Array
from dynamics.errors import BudgetError, ProblemError
from dynamics.flow import constants as const
from dynamics.flow.driver import advance_integrator
from dynamics.flow.long_steps import allows_long_steps, integrate_with_long_steps
from dynamics.flow.path import Path, validate_times
from dynamics.flow.replay import replay_chunk
from dynamics.flow.state import IntegratorSettings, create_workspace
from dynamics.flow.trajectory import Trajectory, integrate_trajectory
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_array, validate_float, validate_integer


def integrate(
    game: Game,
    until: float | None = None,
    at: ArrayLike | None = None,
    *,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
    tolerance: float = 1e-9,
    seed: int | None = None,
    budget: int = 1_000_000,
    speeds: ArrayLike = (1.0, 1.0),
    temperature: float = 0.0,
) -> Path:
    """Integrate the flow, the continuous-time limit of Frank-Wolfe Self-Play.

    The flow is the differential inclusion ṗ = q − p, μ̇ = ν − μ, where q is supported on the arms
    that maximise ∇ₚF(p, μ) and ν on the scenarios that minimise D(p). Each switch of these supports
    is located to rounding error.

    Parameters
    ----------
    game : Game
        The game, with K arms and X scenarios.
    until : float, optional
        The final time. The default is the maximum of `at`, or 10 if `at` is not given.
    at : array_like of shape (n,), optional
        The times of the rows of the result, in any order. The default is a grid for plotting.
        In a large unstructured bandit, the path is most accurate at these times.
    p0 : array_like of shape (K,), optional
        The initial allocation. The default is that of `game.start`.
    mu0 : array_like of shape (X,), optional
        The initial distribution over scenarios. The default is that of `game.start`.
    tolerance : float, default 1e-9
        Switches closer in time than this may be replaced by one implicit step. From 1e-14 to 1e-2.
    seed : int, optional
        Chooses among solutions where there are several. By default (q, ν) has least norm, which
        treats symmetric arms equally. A seed gives that norm random weights.
    budget : int, default 1_000_000
        The maximum number of switches, or of steps if `temperature` is positive.
    speeds : array_like of shape (2,), default (1, 1)
        The speeds (a, b) in ṗ = a·(q − p), μ̇ = b·(ν − μ). They are positive, with a ratio of at
        most 10,000.
    temperature : float, default 0
        If T > 0, the replies are q = softmax(∇ₚF/T) and ν = softmax(−D/T). The flow is then an
        ordinary differential equation, which scipy solves to about `tolerance`.

    Returns
    -------
    Path
        The solution at the requested times. Call it to evaluate it at other times.

    Raises
    ------
    ProblemError
        If an argument is invalid, or the game is undefined at a point of the path.
    BudgetError
        If the run exceeds `budget` or a memory limit, or no selection continues it. The
        exception's `path` attribute is the part that was computed.

    References
    ----------
    Liu, Qin and You, "Pure Exploration via Frank-Wolfe Self-Play", arXiv:2509.19901, equation (5).

    Examples
    --------
    >>> import fwsp
    >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
    >>> path.p.round(4)
    array([[0.1226, 0.1381, 0.7393],
           [0.0451, 0.56  , 0.3949]])
    """
    validate_game(game)
    horizon = np.inf if until is None else validate_float("until", until, 0)
    t = None if at is None else validate_times("at", at, horizon)
    if until is None:
        horizon = 10.0 if t is None else float(t.max())
    settings = IntegratorSettings(
        tolerance=validate_float("tolerance", tolerance, 1e-14, 1e-2),
        budget=validate_integer("budget", budget, 1, 1e12),
        seed=None if seed is None else validate_integer("seed", seed),
        speeds=validate_speeds(speeds),
        temperature=validate_float("temperature", temperature, 0),
    )
    p0, mu0 = game.start(p0, mu0)
    if not settings.temperature:
        schedule_compilation(advance_integrator, replay_chunk)
    workspace, start = create_workspace(game, settings), np.concatenate([p0, mu0])
    if settings.temperature:
        from dynamics.flow.logit import integrate_logit_trajectory  # Deferred: it imports scipy.

        trajectory: Trajectory = integrate_logit_trajectory(game, start, horizon, settings)
    elif allows_long_steps(game):
        exact_times = np.array([horizon]) if t is None else t
        trajectory = integrate_with_long_steps(
            game, start, horizon, settings, workspace, exact_times
        )
    else:
        trajectory = integrate_trajectory(game, start, horizon, settings, workspace)
    if t is not None and trajectory.termination_reason:
        t = t[t <= trajectory.until]
    if t is None or not t.size:
        t = _create_plotting_grid(trajectory)
    states, K = trajectory.compute_states(t, workspace), game.n_arms
    path = Path(
        game=game,
        until=trajectory.until,
        tolerance=settings.tolerance,
        seed=settings.seed,
        p0=p0,
        mu0=mu0,
        t=t,
        p=states.z[:, :K],
        mu=states.z[:, K:],
        q=states.w[:, :K],
        nu=states.w[:, K:],
        dVdt=states.dVdt,
        trajectory=trajectory,
    )
    if reason := trajectory.termination_reason:
        raise BudgetError(f"The flow stopped at t = {path.until:.6g}: {reason}", path)
    return path


def validate_speeds(speeds: ArrayLike) -> tuple[float, float]:
    """Return `speeds` as a pair of floats, or raise a ProblemError."""
    values = validate_array("speeds", speeds, 1).tolist()
    if len(values) != 2:
        raise ProblemError(f"speeds must be two numbers, for p and for mu, not {len(values)}.")
    a, b = (validate_float("speeds", value, const.MIN_SPEED, const.MAX_SPEED) for value in values)
    if max(a, b) > const.MAX_SPEED_RATIO * min(a, b):
        raise ProblemError(
            f"speeds ({a:g}, {b:g}) differ by a factor of more than {const.MAX_SPEED_RATIO:,.0f}."
        )
    return a, b


def _create_plotting_grid(trajectory: Trajectory) -> Array:
    """Return uniform times and the ends of the longest modes, outside the implicit steps."""
    switches = trajectory.switch_times
    longest = np.argsort(-np.diff(switches, prepend=0.0), kind="stable")[: const.GRID_POINTS]
    last_step_time = trajectory.asymptote.t if trajectory.asymptote else trajectory.until
    uniform = np.linspace(0, trajectory.until, const.GRID_POINTS // 2 + 1)
    t = np.concatenate(
        [np.linspace(0, last_step_time, const.GRID_POINTS + 1), uniform, switches[longest]]
    )
    t = np.unique(np.concatenate([t[trajectory.is_resolved(t)], [0.0, trajectory.until]]))
    return t[np.append(np.diff(t) > const.MIN_GRID_SPACING * t[1:], True)]
