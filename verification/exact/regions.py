"""The region in which inequalities hold: exact in one variable, and a short list in several."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import sympy
from flint import arb

from dynamics.formulas.balls import BallEvaluator, enclose_constant, find_real_roots
from verification.exact.polynomials import (
    PolynomialRing,
    compute_norm,
    get_variables,
    list_irreducible_factors,
)
from verification.exact.primitives import (
    NoClosedFormError,
    SignCondition,
    generate_domain_conditions,
)
from verification.exact.roots import build_algebraic_number
from verification.exact.simplification import has_symbolic_power


class SignCells:
    """A partition of the real line into intervals on which `expressions` have constant signs."""

    def __init__(self, expressions: Sequence[sympy.Expr], x: sympy.Symbol) -> None:
        critical = [
            *expressions,
            *(sign.expression for sign in generate_domain_conditions(expressions)),
        ]
        ring = PolynomialRing([x, *critical])
        chain = list(ring.definitions.items())[::-1]
        norms = [
            compute_norm(numerator, chain)
            for numerator in map(ring.compute_numerator, critical)
            if numerator
        ]
        if not all(polynomial and get_variables(polynomial) <= {0} for polynomial in norms):
            raise NoClosedFormError("a sign could not be decided")
        factors = {str(f): f for polynomial in norms for f in list_irreducible_factors(polynomial)}
        cuts = [(root, factor) for factor in factors.values() for root in find_real_roots(factor)]
        self._cuts = sorted(cuts, key=lambda cut: cut[0].mid())
        self.points = [root for root, _ in self._cuts]
        if not all(low < high for low, high in pairwise(self.points)):
            raise NoClosedFormError("two roots are too close to tell apart")
        bound = 2 * max((abs(point).upper() for point in self.points), default=arb(0)) + 1
        ends = pairwise([-bound, *self.points, bound])
        self.samples = [((low + high) / 2).mid() for low, high in ends]
        """Sample k lies between points k − 1 and k."""

    def get_exact_point(self, k: int) -> sympy.Expr:
        """Return `points[k]` as an algebraic number."""
        root, factor = self._cuts[k]
        return build_algebraic_number([factor], root)


def reduce_conditions(signs: Iterable[SignCondition]) -> list[sympy.Basic]:
    """Return a short list of conditions on the parameters that imply all of `signs`."""
    simple = list(dict.fromkeys(s for sign in signs for s in _simplify_condition(sign)))
    symbols = sympy.Tuple(*(sign.expression for sign in simple)).free_symbols
    conditions, positive = [], {}
    for x in sympy.ordered(symbols):
        univariate = [sign for sign in simple if sign.expression.free_symbols == {x}]
        algebraic = [sign for sign in univariate if _is_algebraic(sign.expression)]
        try:
            region = _compute_region(algebraic, x)
        except NoClosedFormError:
            continue
        simple = [sign for sign in simple if sign not in algebraic]
        conditions += (
            [] if region is sympy.true else list(sympy.ordered(sympy.And.make_args(region)))
        )
        if region == _compute_region([*algebraic, SignCondition(x, ">")], x):
            positive[x] = sympy.Dummy(positive=True)
    real = {x: sympy.Dummy(real=True) for x in symbols} | positive
    return conditions + [
        sympy.Rel(sign.expression, 0, sign.relation, evaluate=False)
        for sign in simple
        if not (_is_implied(sign, simple) or sign.expression.xreplace(real).is_positive)
    ]


def are_conditions_satisfied(
    conditions: Iterable[sympy.Basic], values: dict[sympy.Symbol, sympy.Expr]
) -> bool:
    """Return whether every condition is decided to be true at the exact `values`."""
    try:
        return all(sympy.simplify(c.xreplace(values)) is sympy.true for c in conditions)
    except TypeError:  # A side of an inequality is not a real number there.
        return False


def _is_algebraic(expression: sympy.Expr) -> bool:
    return not (expression.atoms(sympy.Function) or has_symbolic_power(expression))


def _simplify_condition(sign: SignCondition) -> Iterable[SignCondition]:
    """Yield equivalent conditions without constant factors, squares and denominators."""
    odd_part = sympy.S.One
    for factor in sympy.Mul.make_args(sympy.factor(sign.expression)):
        base, exponent = factor.as_base_exp()
        if factor.is_number:
            odd_part *= -1 if enclose_constant(factor) < 0 else int(factor != 0)
            continue
        if base is sympy.E:
            continue
        if not exponent.is_Integer:
            base, exponent = factor, 1
        if sign.relation == "!=" or (sign.relation == ">" and exponent % 2 == 0):
            yield SignCondition(base, "!=")
        if exponent % 2:
            odd_part *= base
    if sign.relation != "!=" and odd_part.free_symbols:
        yield SignCondition(odd_part, sign.relation)


def _is_implied(sign: SignCondition, others: Sequence[SignCondition]) -> bool:
    strict = [sympy.Mul.make_args(other.expression) for other in others if other.relation == ">"]
    if sign.relation == "!=":
        return any(sign.expression in factors or -sign.expression in factors for factors in strict)
    return sign.relation == ">=" and SignCondition(sign.expression, ">") in others


def _compute_region(signs: Sequence[SignCondition], x: sympy.Symbol) -> sympy.Basic:
    cells = SignCells([sign.expression for sign in signs], x)
    valid = [
        all(s.is_certain(BallEvaluator({x: sample})[s.expression]) for s in signs)
        for sample in cells.samples
    ]
    # Pieces alternate: cell 0, point 0, cell 1, and so on. A weak inequality passes to a limit.
    pieces = [valid[0]]
    for k, point in enumerate(cells.points):
        values = [(sign, BallEvaluator({x: point})[sign.expression]) for sign in signs]
        is_valid = all(v.is_finite() if s.relation == ">=" else s.is_certain(v) for s, v in values)
        pieces += [is_valid and (valid[k] or valid[k + 1]), valid[k + 1]]
    excluded_points = [
        k for k in range(len(cells.points)) if pieces[2 * k : 2 * k + 3] == [True, False, True]
    ]
    for k in excluded_points:
        pieces[2 * k + 1] = True
    runs = [list(run) for inside, run in groupby(range(len(pieces)), pieces.__getitem__) if inside]
    intervals = [_build_interval(cells, x, run[0], run[-1]) for run in runs]
    return sympy.And(
        sympy.Or(*intervals), *(sympy.Ne(x, cells.get_exact_point(k)) for k in excluded_points)
    )


def _build_interval(cells: SignCells, x: sympy.Symbol, first: int, last: int) -> sympy.Basic:
    """Return the interval from piece `first` to piece `last`. Odd pieces are points."""
    bounds = []
    if first > 0:
        bounds.append(
            sympy.Rel(x, cells.get_exact_point((first - 1) // 2), ">=" if first % 2 else ">")
        )
    if last < 2 * len(cells.points):
        bounds.append(sympy.Rel(x, cells.get_exact_point(last // 2), "<=" if last % 2 else "<"))
    return sympy.And(*bounds)
