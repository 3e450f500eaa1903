"""Validate a path against inclusion (5), using only its states and the game's D and gradient.

In terms of the counts N = eᵗ·(p, μ), the inclusion states that no count decreases, and that a count
increases only while its score is the best of its side. At the speeds (a, b), the counts are eᵃᵗ·p
and eᵇᵗ·μ, and a·V_p + b·V_μ decays at the smaller speed.
"""

import numpy as np

MAX_MODES = 60
PROBES = np.array([0.0, 0.13, 0.5, 0.87, 1.0])


def compute_relative_gaps(game, p, mu):
    """Return each score's relative distance from the best, and the scale of each side."""
    g, D = game.gradient(p, mu), game.D(p)
    scales = [max(abs(score), game.cancellation_scale, 1e-300) for score in (g.max(), D.min())]
    return np.concatenate([(g.max() - g) / scales[0], (D - D.min()) / scales[1]]), scales


def choose_probe_times(path):
    """Return rows of times, each of which spans one mode or part of a long one."""
    edges = np.unique([0, *path.switch_times, *np.linspace(0, path.until, 12)])
    spans = np.column_stack([edges[:-1], edges[1:]])
    spans = spans[path.resolved(spans.mean(axis=1)) & (np.diff(edges) > 1e-9)]
    selected = np.unique(np.linspace(0, len(spans) - 1, min(len(spans), MAX_MODES)).astype(int))
    return np.outer(spans[selected, 0], 1 - PROBES) + np.outer(spans[selected, 1], PROBES)


def find_violations(path):
    """Return a message for each condition of the inclusion that `path` violates."""
    game, K, rows = path.game, path.game.n_arms, choose_probe_times(path)
    base_tolerance = 10 * max(path.tolerance, 1e-9)
    t = np.minimum(rows.ravel(), path.until)
    if not t.size:
        return ["no time is resolved, so nothing was validated"]
    p, mu = path(t)
    z, violations = np.hstack([p, mu]), []
    if not (z.min() >= 0 and np.abs([p.sum(axis=1) - 1, mu.sum(axis=1) - 1]).max() < 1e-11):
        return ["it leaves the simplex"]
    if np.abs(z[0] - np.concatenate([path.p0, path.mu0])).max() > max(path.speeds) * t[0] + 1e-14:
        violations.append("its start differs from p0 and mu0")
    gaps, side_scales = map(
        np.array, zip(*(compute_relative_gaps(game, row[:K], row[K:]) for row in z))
    )
    scale = side_scales.sum(axis=1)
    V, rounding_error = game.measure(p, mu)[::3]
    # Scores count as tied within some hundreds of their rounding errors, as they were in the mode.
    tolerances = base_tolerance + 1000 * (rounding_error / scale).reshape(rows.shape).max(
        axis=1
    ).repeat(len(PROBES))
    speeds = np.repeat(path.speeds, [K, game.n_scenarios])
    decay = np.exp(-np.outer(np.diff(t), speeds))
    increment = z[1:] - decay * z[:-1]
    if (increment.min(axis=1) < -tolerances[1:]).any():
        violations.append(
            f"a count falls by {-increment.min():.1e} at t = {t[increment.min(axis=1).argmin()]}"
        )
    within = np.arange(len(t) - 1) % len(PROBES) != len(PROBES) - 1
    is_active = increment > 1e-11 + 1e-6 * (1 - decay)
    active_gaps = (is_active * np.maximum(gaps[1:], gaps[:-1])).max(axis=1) * within
    excess = active_gaps / np.maximum(tolerances[1:], tolerances[:-1])
    if excess.max() > 1:
        k = excess.argmax()
        violations.append(f"an active index has a gap of {active_gaps[k]:.1e} at t = {t[k]}")
    if path.speeds[0] != path.speeds[1]:
        scales = np.repeat(side_scales, [K, game.n_scenarios], axis=1)
        V = (z * gaps * scales) @ speeds / speeds.max()
    growth = (V[1:] - decay.max(axis=1) * V[:-1]) / (tolerances * scale + base_tolerance * V)[:-1]
    if game.concave and growth.max() > 1:
        violations.append(f"eᵗV rises at t = {t[growth.argmax()]}")
    return violations
