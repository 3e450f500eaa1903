"""A search for a start at which dV/dt ≤ −V fails. It needs no integrator.

Where arm i and scenario x are the only best responses, the flow heads straight for them, and
dV/dt + V = (eᵢ − p)ᵀH(eᵢ − p).
"""

from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.games.game import Game
from verification.conclusions.measurements import measure_states
from verification.conjectures.language import parse_conjecture
from verification.conjectures.quantities import FlowVariant, GameFlow, PointQuantities
from verification.conjectures.search import Case, GameSearch

GENERATION_COUNT = 6
CANDIDATE_COUNT = 5
DURATIONS = (0.1, 1e-2, 1e-3, 1e-4, 1e-5)


class GrowthWitness(NamedTuple):
    """From (p, μ), the flow takes V to `final_V` in `duration`, above V·exp(−duration)."""

    p: Array
    mu: Array
    direction: Array
    duration: float
    V: float
    final_V: float


def find_growth_witness(
    game: Game, witness_points: list[Array], points: int, seed: int
) -> GrowthWitness | None:
    """Search random starts and starts near `witness_points`, then near the best of those."""
    conjecture, random = parse_conjecture("d(V) <= -V"), np.random.default_rng(seed)
    search = GameSearch(conjecture, game.remove_offset()[0], FlowVariant(), random)
    search.flow.solution = None  # Starts near the optimum are not worth a solve.
    p, mu = search.draw_starts(3 * points)
    if witness_points:
        cases = [Case(0.0, point, mu[0]) for point in witness_points]
        p[1::2] = search.perturb_starts(cases, len(p) // 2)[0]
    for _ in range(1 + GENERATION_COUNT):
        rows = np.flatnonzero(search.try_points(p, mu).is_violated)
        # The further a witness is from the faces, the easier it is to recompute.
        for row in rows[np.argsort(-p[rows].min(axis=1))][:CANDIDATE_COUNT]:
            if growth := _confirm_growth(search.flow, p[row], mu[row]):
                return growth
        if not search.best_points:
            break
        p, mu = search.perturb_starts(search.best_points, points // 3)
    return None


def _confirm_growth(flow: GameFlow, p: Array, mu: Array) -> GrowthWitness | None:
    """Return a witness if values of V alone show that eᵗV rises on the straight path."""
    q, nu = (player.reply[0] for player in PointQuantities(flow, p[None], mu[None]).players)
    for duration in DURATIONS:
        t = np.linspace(0, duration, 9)
        decay = np.exp(-t)[:, None]
        line = q + decay * (p - q), nu + decay * (mu - nu)
        players = PointQuantities(flow, *line).players
        if all((player.reply == player.reply[0]).all() for player in players):
            states = measure_states(flow.game, t, *line)
            if (np.diff(states.V * np.exp(t)) > 2 * states.error.max()).all():
                return GrowthWitness(p, mu, q - p, duration, states.V[0], states.V[-1])
    return None
