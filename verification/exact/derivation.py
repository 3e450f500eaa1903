"""The result of `derive`, and the paragraphs that describe it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy
from flint import fmpq

from dynamics.games.answers import export_answer
from dynamics.games.game import Game
from dynamics.results import FrameData, Result
from dynamics.saved_format import register_saved_type
from verification.exact.forms import create_exact_forms
from verification.exact.identity import IDENTITY
from verification.exact.printing import (
    Paragraph,
    Statement,
    format_latex,
    format_mathml,
    format_notebook_latex,
    format_text,
    is_huge_rational,
)

s = sympy.Symbol("s", positive=True)
"""e⁻ᵗ, in which paths are algebraic."""


@register_saved_type("piece", "start end arms p mu")
class Piece(NamedTuple):
    """The flow from time `start` to `end`, as functions of s = e⁻ᵗ, while it chooses `arms`."""

    start: sympy.Expr
    end: sympy.Expr
    arms: tuple[int, ...]
    p: list[sympy.Expr]
    mu: list[sympy.Expr]


@register_saved_type("dominance", "harder easier excess")
class Dominance(NamedTuple):
    """D(p, easier) − D(p, harder) is `excess`, which is never negative."""

    harder: int
    easier: int
    excess: sympy.Expr


@register_saved_type(
    "derivation",
    "game approximate_value equations lyapunov_identity reason value p mu conditions "
    "conditional D_at_optimum gradient_at_optimum D gradients order path unique",
)
@dataclass(repr=False, eq=False)
class Derivation(Result):
    """The exact equilibrium of a game, or the reason why none was found. `derive` returns it.

    Attributes
    ----------
    game : Game
        The game that was solved.
    approximate_value : float
        The numerical value, from `solve`.
    equations : list of sympy.Eq
        The optimality conditions on the support. F is the value and g the largest gradient.
    lyapunov_identity : bool
        Whether dV/dt + V = ṗᵀHṗ was proved for a general F that is linear in μ.
    reason : str
        Why there is no closed form, or "" if there is one.
    value : sympy.Expr or None
        The value F*, or None without a closed form.
    p, mu : list of sympy.Expr
        An optimal allocation and optimal scenario weights. Empty without a closed form.
    conditions : list of sympy.Basic
        Inequalities on the symbolic parameters, under which the answer is valid.
    conditional : bool
        Whether the answer also assumes a concavity that is not proved.
    D_at_optimum, gradient_at_optimum : list of sympy.Expr
        D and ∇ₚF at the equilibrium, for up to 10 weights in total and no `CRootOf`.
    D : list of sympy.Expr
        The formula of each scenario, for up to 5 arms and 5 scenarios.
    gradients : list of list of sympy.Expr
        The gradient of each formula in `D`, if all are rational functions of p.
    order : list of Dominance
        The pairs of scenarios for which one D is proved never to exceed the other.
    path : list of Piece
        The flow in closed form, for up to 3 arms and 3 modes, if one scenario is always hardest.
    unique : bool or None
        Whether `p` is the only optimal allocation, or None if neither case is proved.

    Examples
    --------
    >>> import fwsp
    >>> derivation = fwsp.derive(fwsp.matrix_game([[2, 0], [0, 1]]), time_limit=None)
    >>> derivation.value, derivation.p, derivation.unique
    (2/3, [1/3, 2/3], True)
    """

    exported = (
        *("closed_form", "value", "p", "mu", "conditions", "conditional", "reason", "equations"),
        *("D", "gradients", "order", "D_at_optimum", "gradient_at_optimum", "path", "switch_times"),
        *("lyapunov_identity", "approximate_value", "unique"),
    )

    game: Game
    approximate_value: float
    equations: list[sympy.Basic]
    lyapunov_identity: bool
    reason: str = ""
    value: sympy.Expr | None = None
    p: list[sympy.Expr] = field(default_factory=list)
    mu: list[sympy.Expr] = field(default_factory=list)
    conditions: list[sympy.Basic] = field(default_factory=list)
    conditional: bool = False
    D_at_optimum: list[sympy.Expr] = field(default_factory=list)
    gradient_at_optimum: list[sympy.Expr] = field(default_factory=list)
    D: list[sympy.Expr] = field(default_factory=list)
    gradients: list[list[sympy.Expr]] = field(default_factory=list)
    order: list[Dominance] = field(default_factory=list)
    path: list[Piece] = field(default_factory=list)
    unique: bool | None = None

    @property
    def closed_form(self) -> bool:
        """Whether an exact equilibrium was found and verified."""
        return self.value is not None

    @property
    def switch_times(self) -> list[sympy.Expr]:
        """The exact times at which `path` changes mode."""
        return [piece.start for piece in self.path[1:]]

    def as_dict(self) -> dict[str, Any]:
        """Return the exported attributes and the certified answer, as `--json` prints them."""
        data = super().as_dict() | export_answer(self.game)
        data["value"] = _format_huge_rational(self.value)
        return data | {key: list(map(_format_huge_rational, data[key])) for key in ("p", "mu")}

    def _build_frame_data(self) -> FrameData:
        """Return one row for F* and for each weight. Without a closed form, only F* has a row."""
        entries: list[tuple[str, str | None, sympy.Expr | None]] = [("F*", None, self.value)]
        entries += [("p", *entry) for entry in zip(self.game.arm_labels, self.p)]
        entries += [("mu", *entry) for entry in zip(self.game.scenario_labels, self.mu)]
        return [
            {
                "quantity": quantity,
                "label": label,
                "exact": _format_huge_rational(exact),
                "value": self.approximate_value if exact is None else _convert_to_float(exact),
            }
            for quantity, label, exact in entries
        ]

    def _repr_latex_(self) -> str:
        return format_notebook_latex(_generate_paragraphs(self))

    def _repr_html_(self) -> str:
        # Notebooks prefer HTML to LaTeX, so the HTML must be typeset too.
        return format_mathml(_generate_paragraphs(self))

    def summary(self) -> str:
        """Return the derivation as plain text."""
        return format_text(repr(self.game), _generate_paragraphs(self))

    def latex(self) -> str:
        """Return the derivation as LaTeX paragraphs and displays that need only amsmath."""
        return format_latex(_generate_paragraphs(self))


def _generate_paragraphs(derivation: Derivation) -> Iterator[Paragraph]:
    """Yield all paragraphs. Their sentences contain no user text, so need no escaping."""
    yield from _describe_answer(derivation)
    yield from _describe_formulas(derivation)
    yield from describe_path(derivation)
    if derivation.lyapunov_identity:
        identity = Statement("dV/dt + V = ṗᵀHṗ, where H is F's Hessian in p", IDENTITY, None)
        yield Paragraph(
            "Proved along the flow, assuming a twice differentiable F and the envelope step:",
            [identity],
        )


def describe_path(derivation: Derivation) -> Iterator[Paragraph]:
    """Yield one paragraph for each mode of the closed-form path."""
    for k, piece in enumerate(derivation.path):
        _, end, arms, _, _ = piece
        numbers = ", ".join(str(arm + 1) for arm in arms)
        mode = f"slides between arms {numbers}" if len(arms) > 1 else f"chooses arm {numbers}"
        introduction = f"From switch {k} it" if k else "With s = exp(-t), the flow first"
        yield Paragraph(
            f"{introduction} {mode}{', for good' * (end == sympy.oo)}:", _describe_piece(k, piece)
        )


def _describe_answer(derivation: Derivation) -> Iterator[Paragraph]:
    equations = [Statement("", "", equation) for equation in derivation.equations]
    if derivation.closed_form:
        lines = [Statement("F*", "F^*", derivation.value), Statement("p*", "p^*", derivation.p)]
        yield Paragraph(
            "An exact equilibrium:", [*lines, Statement("mu*", r"\mu^*", derivation.mu)]
        )
    else:
        approximation = f"Numerically the value is {derivation.approximate_value:.12g}."
        yield Paragraph(f"No closed form: {derivation.reason}. {approximation}", [])
    if derivation.unique is False:
        yield Paragraph("The optimum is not unique: other allocations attain the same value.", [])
    if derivation.conditions:
        yield Paragraph("It is valid where:", [Statement("", "", c) for c in derivation.conditions])
    answer = derivation.game.answer
    if answer and (answer.correct_count > 1 or derivation.conditions):
        caveat = " At other values of the parameters, another answer may have a smaller T*."
        certified = f"This is the game of certifying answer {answer.number}."
        yield Paragraph(certified + caveat * bool(derivation.conditions), [])
    if derivation.conditional:
        yield Paragraph("It is optimal provided that every D is concave, which is not proved.", [])
    yield Paragraph(
        "On the support, the scenarios share one value of D, and the arms one gradient:", equations
    )
    if derivation.D_at_optimum and 0 in (*derivation.p, *derivation.mu):
        lines = [Statement("D(p*)", "D(p^*)", derivation.D_at_optimum)]
        lines += [Statement("grad F", r"\nabla_p F(p^*, \mu^*)", derivation.gradient_at_optimum)]
        yield Paragraph("Off the support, no D is smaller and no gradient is larger:", lines)


def _describe_formulas(derivation: Derivation) -> Iterator[Paragraph]:
    numbers = create_exact_forms(derivation.game).list_scenario_numbers()
    names = [f"D(p, {number})" for number in numbers]
    if derivation.D:
        lines = [Statement(name, name, score) for name, score in zip(names, derivation.D)]
        lines += [
            Statement(f"grad {n}", rf"\nabla_p {n}", g) for n, g in zip(names, derivation.gradients)
        ]
        yield Paragraph("The scenarios:", lines)
    if derivation.order:
        differences = [(f"{names[y]} - {names[x]}", excess) for x, y, excess in derivation.order]
        lines = [Statement(name, name, excess) for name, excess in differences]
        yield Paragraph("These differences are never negative:", lines)


def _describe_piece(k: int, piece: Piece) -> list[Statement]:
    start, _, arms, p, mu = piece
    lines = [Statement(f"p{i}", f"p_{{{i}}}", weight) for i, weight in enumerate(p, 1)]
    if len(arms) == 1:
        lines = [Statement("p", "p", p)]
    return [Statement(f"t{k}", f"t_{{{k}}}", start) if k else Statement("mu", r"\mu", mu), *lines]


def _format_huge_rational(number: Any) -> Any:
    """Format a fraction that is too long for Python's int, and return other values unchanged."""
    return str(fmpq(number.p, number.q)) if is_huge_rational(number) else number


def _convert_to_float(expression: sympy.Expr) -> float:
    """Return the value of `expression`, or NaN if it has symbolic parameters."""
    return float(expression) if expression.is_number else math.nan
