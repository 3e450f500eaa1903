"""The layout of paragraphs of formulas, as plain text, LaTeX and MathML."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

import sympy

from dynamics.formulas.balls import enclose_constant
from dynamics.formulas.precision import use_precision
from verification.exact.latex import format_latex_rows
from verification.exact.primitives import PRECISION_BITS

MAX_INTEGER_BITS = 14_000
MAX_TEXT_LENGTH = 240
MAX_ENTRY_LENGTH = 30
"""A vector with a longer entry is printed with one entry on each line."""


class Statement(NamedTuple):
    """A left side, as text and as LaTeX, and a right side. Either side may be empty."""

    text: str
    latex: str
    right: Any


class Paragraph(NamedTuple):
    """A sentence in plain ASCII, and the statements that it introduces."""

    sentence: str
    lines: Sequence[Statement]

    def format_formulas(self) -> list[str]:
        """Return the LaTeX rows of the statements."""
        return [row for line in self.lines for row in format_latex_rows(line.latex, line.right)]


def format_text(title: str, paragraphs: Iterable[Paragraph]) -> str:
    """Return `paragraphs` as plain text, under `title`."""
    rows = [title]
    for sentence, lines in paragraphs:
        rows += [
            sentence,
            *(f"  {_join_sides(line.text, _format_side(line.right))}" for line in lines),
        ]
    return "\n".join(rows)


def format_latex(paragraphs: Iterable[Paragraph]) -> str:
    """Return `paragraphs` as LaTeX that needs only amsmath."""
    blocks = []
    for paragraph in _define_roots(paragraphs):
        body = " \\\\\n".join(paragraph.format_formulas())
        display = f"\n\\begin{{gather*}}\n{body}\n\\end{{gather*}}" if body else ""
        blocks.append(paragraph.sentence + display)
    return "\n\n".join([r"\begingroup\allowdisplaybreaks", *blocks, r"\endgroup"])


def format_notebook_latex(paragraphs: Iterable[Paragraph]) -> str:
    """Return `paragraphs` as text and displays, in the LaTeX that MathJax and KaTeX support."""
    blocks = []
    for paragraph in _define_roots(paragraphs):
        blocks += [paragraph.sentence, *(f"$${row}$$" for row in paragraph.format_formulas())]
    return "\n\n".join(blocks)


def format_mathml(paragraphs: Iterable[Paragraph]) -> str:
    """Return `paragraphs` as HTML, with each formula in MathML."""
    from latex2mathml.converter import convert

    blocks = []
    for paragraph in _define_roots(paragraphs):
        parts = enumerate(paragraph.sentence.split("$"))
        sentence = "".join(convert(part) if index % 2 else escape(part) for index, part in parts)
        blocks.append(f"<p>{sentence}</p>")
        blocks += [f"<p>{convert(row, display='block')}</p>" for row in paragraph.format_formulas()]
    return f'<div style="overflow-x: auto">{"".join(blocks)}</div>'


def _define_roots(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Replace each polynomial root by a symbol, which is defined after its first use."""
    names: dict[sympy.CRootOf, sympy.Symbol] = {}
    for sentence, lines in paragraphs:
        defined_count = len(names)
        yield Paragraph(
            sentence,
            [Statement(*line[:2], _substitute_root_names(line.right, names)) for line in lines],
        )
        for root, name in list(names.items())[defined_count:]:
            yield Paragraph(
                f"Here ${name}$ is the real root nearest to {_format_decimal(root)} of:",
                [Statement("", "", root.poly.as_expr())],
            )


def _substitute_root_names(right: Any, names: dict[sympy.CRootOf, sympy.Symbol]) -> Any:
    if isinstance(right, list):
        return [_substitute_root_names(entry, names) for entry in right]
    if right is None:
        return None
    for root in sympy.ordered(right.atoms(sympy.CRootOf) - names.keys()):
        names[root] = sympy.Symbol(rf"\xi_{{{len(names) + 1}}}")
    huge = filter(is_huge_rational, right.atoms(sympy.Rational))
    return right.xreplace(
        names | {x: sympy.Symbol(rf"\text{{{_format_decimal(x)} (rounded)}}") for x in huge}
    )


def is_huge_rational(number: Any) -> bool:
    """Return whether `number` has more digits than Python's int formats by default."""
    return (
        isinstance(number, sympy.Rational)
        and max(abs(number.p), number.q).bit_length() > MAX_INTEGER_BITS
    )


def _join_sides(left: str, right: str) -> str:
    return " = ".join(filter(None, (left, right)))


def _format_side(right: Any) -> str:
    if right is None:
        return ""
    if isinstance(right, list):
        entries = [_format_expression(entry) for entry in right]
        has_long_entry = max(map(len, entries)) > MAX_ENTRY_LENGTH
        return "(" + (",\n        " if has_long_entry else ", ").join(entries) + ")"
    if isinstance(right, sympy.Eq):
        return f"{right.lhs} = {right.rhs}"
    if right.is_number and not right.is_Integer and _is_printable(right, MAX_ENTRY_LENGTH):
        return f"{right} ≈ {_format_decimal(right)}"
    return _format_expression(right)


def _format_expression(expression: sympy.Basic) -> str:
    """Format `expression`, or only its decimal value if it is a long number."""
    if not expression.is_number or _is_printable(expression, MAX_ENTRY_LENGTH):
        return str(expression)
    if _is_printable(expression, MAX_TEXT_LENGTH):
        return f"{expression} ≈ {_format_decimal(expression)}"
    degrees = [root.poly.degree() for root in expression.atoms(sympy.CRootOf)]
    origin = f"from a polynomial of degree {max(degrees)}" if degrees else "too long to show"
    return f"{_format_decimal(expression)}… [{origin}]"


def _is_printable(number: sympy.Basic, max_length: int) -> bool:
    """Return whether str(number) fits in `max_length`, without formatting a huge number."""
    rationals = number.atoms(sympy.Rational)
    bit_count = sum(max(abs(x.p), x.q).bit_length() - 1 for x in rationals)
    return bit_count <= 4 * max_length and len(str(number)) <= max_length


def _format_decimal(number: sympy.Expr) -> str:
    with use_precision(PRECISION_BITS):
        return f"{float(enclose_constant(number)):.12g}"
