"""The flow (5) in closed form, for games in which one scenario is the hardest everywhere.

With s = e⁻ᵗ, every weight outside the mode is a multiple of s. Two arms in the same mode follow
the curve on which their gradients tie. A mode lasts while its guards are nonnegative, which exact
root isolation decides for all times at once.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb

from dynamics.arrays import Array
from dynamics.formulas.balls import BallEvaluator, enclose_constant, may_vanish
from dynamics.formulas.precision import use_precision
from verification.exact.derivation import Piece, s
from verification.exact.primitives import PRECISION_BITS, NoClosedFormError, Symbols
from verification.exact.regions import SignCells
from verification.exact.simplification import simplify_expression

MAX_MODES = 3


class _ExactMode(NamedTuple):
    arms: tuple[int, ...]
    p: list[sympy.Expr]
    end: sympy.Expr
    """The value of s at which a guard turns negative, or 0 if none ever does."""


def derive_path(
    arms: Symbols,
    D: Sequence[sympy.Expr],
    hardest: int,
    p0: Sequence[sympy.Expr],
    mu0: Sequence[sympy.Expr],
) -> list[Piece]:
    """Return one solution of (5), given that D[hardest] is the smallest at every p."""
    mu = [1 - (1 - weight) * s if x == hardest else weight * s for x, weight in enumerate(mu0)]
    g = [sum(w * sympy.factor(score.diff(arm)) for w, score in zip(mu, D)) for arm in arms]
    pieces: list[Piece] = []
    s_start, state = sympy.S.One, list(p0)
    while len(pieces) < MAX_MODES:
        mode = next(_generate_valid_modes(arms, g, s_start, state), None)
        if mode is None:
            break
        end = -sympy.log(mode.end) if mode.end != 0 else sympy.oo
        pieces.append(Piece(-sympy.log(s_start), end, mode.arms, mode.p, mu))
        if mode.end == 0:
            return pieces
        s_start, state = mode.end, [weight.xreplace({s: mode.end}) for weight in mode.p]
    raise NoClosedFormError("the path has too many modes, or a mode without a closed form")


def evaluate_path(pieces: Sequence[Piece], t: Array) -> tuple[Array, Array]:
    """Return the rows of p and of μ at the times `t`, in floating point."""
    starts = [float(piece.start) for piece in pieces]
    current = [pieces[k] for k in np.searchsorted(starts, t, side="right") - 1]
    with use_precision(PRECISION_BITS):
        values = [BallEvaluator({s: arb(-time).exp()}) for time in t]
        rows = [[float(balls[w]) for w in (*x.p, *x.mu)] for balls, x in zip(values, current)]
    p, mu = np.hsplit(np.array(rows), [len(pieces[0].p)])
    return p, mu


def _generate_valid_modes(
    arms: Symbols, g: list[sympy.Expr], s_start: sympy.Expr, state: list[sympy.Expr]
) -> Iterator[_ExactMode]:
    point = BallEvaluator(
        {
            s: enclose_constant(s_start),
            **{arm: enclose_constant(weight) for arm, weight in zip(arms, state)},
        }
    )
    leaders = [
        i for i, slope in enumerate(g) if not any(point[slope] < point[other] for other in g)
    ]
    for active_arms in (*combinations(leaders, 2), *combinations(leaders, 1)):
        for p in _generate_segments(arms, g, active_arms, s_start, state, point):
            substitution = dict(zip(arms, p))
            gaps = [g[active_arms[0]] - g[i] for i in range(len(g)) if i not in active_arms]
            selection = [p[i] - s * p[i].diff(s) for i in active_arms]
            guards = [sympy.factor(gap).xreplace(substitution) for gap in gaps] + selection
            if (end := _find_first_event(guards, point)) is not None:
                yield _ExactMode(active_arms, p, end)


def _generate_segments(
    arms: Symbols,
    g: list[sympy.Expr],
    active_arms: tuple[int, ...],
    s_start: sympy.Expr,
    state: list[sympy.Expr],
    point: BallEvaluator,
) -> Iterator[list[sympy.Expr]]:
    """Yield each p(s) through `state` in which only `active_arms` are selected."""
    p = [
        arms[i] if i in active_arms else simplify_expression(weight / s_start) * s
        for i, weight in enumerate(state)
    ]
    first, last = active_arms[0], active_arms[-1]
    p[last] = sympy.S.One - sum(p[:last] + p[last + 1 :])
    if first == last:
        yield [sympy.collect(weight, s, simplify_expression) for weight in p]
        return
    tie = sympy.numer(sympy.factor((g[first] - g[last]).xreplace(dict(zip(arms, p)))))
    if sympy.expand(tie) == 0:  # No isolated root; sympy 1.13 divides by zero on this input.
        return
    for root in sympy.roots(tie, arms[first], cubics=False, quartics=False):
        if point[root].is_finite() and point[root].overlaps(point[arms[first]]):
            yield [sympy.factor(weight.xreplace({arms[first]: root})) for weight in p]


def _find_first_event(guards: list[sympy.Expr], point: BallEvaluator) -> sympy.Expr | None:
    """Return the s at which a guard first turns negative: 0 for never, None for immediately."""
    cells = SignCells([*guards, s], s)
    k = first = sum(root < point[s] for root in cells.points)
    while k > 0 and cells.samples[k] > 0:
        balls = BallEvaluator({s: cells.samples[k]})
        # Between the cuts, only a guard that is identically 0 can vanish.
        if not all(balls[guard] > 0 or may_vanish(balls[guard]) for guard in guards):
            return None if k == first else cells.get_exact_point(k)
        k -= 1
    return sympy.S.Zero
