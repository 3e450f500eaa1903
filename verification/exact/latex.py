"""LaTeX rows for sympy expressions, wrapped to the page, with user-supplied names escaped."""

import re
import unicodedata
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set

MAX_ROW_WIDTH = 62
"""In characters. A column of an article holds about 70."""

_LETTER_AND_INDEX = re.compile(r"([^\W\d_]+)_?([0-9]*|(?<=_)[A-Za-z0-9]+)('?)")


class _SymbolPrinter(LatexPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        if symbol.name.startswith("\\"):  # Generated: no parameter's name has a backslash.
            return str(symbol.name)
        match = _LETTER_AND_INDEX.fullmatch(symbol.name)
        if not match or not (letter := _format_letter(match[1])):
            return r"\operatorname{\text{" + symbol.name.replace("_", r"\_") + "}}"
        indexed = f"{letter}_{{{match[2]}}}" if match[2] else letter
        return f"{{{indexed}'}}" if match[3] else indexed


def _format_letter(name: str) -> str | None:
    """Return the LaTeX for a Latin or Greek letter or its name, or None for any other `name`."""
    if len(name) == 1:
        if name.isascii():
            return name
        unicode_name = re.sub(r"GREEK \w+ LETTER ", "", unicodedata.name(name, ""))
        name = (unicode_name.title() if name.isupper() else unicode_name.lower()).replace(
            "amda", "ambda"
        )
    return sympy.latex(sympy.Symbol(name)) if name.lower() in greek_letters_set else None


def format_latex_rows(left: str, right: Any) -> list[str]:
    """Return the rows of `left = right`, for an expression, an equation, a list or None."""
    latex = _SymbolPrinter().doprint
    if right is None:
        return [left]
    prefix = f"{left} = " if left else ""
    if isinstance(right, list):
        if sum(_estimate_width(entry) + 1 for entry in right) <= MAX_ROW_WIDTH:
            return [rf"{prefix}\left({', '.join(map(latex, right))}\right)"]
        pieces = [piece for entry in right[:-1] for piece in _split_terms(entry, ",")]
        return _wrap_rows(prefix + r"\Bigl(", [*pieces, *_split_terms(right[-1], r"\Bigr)")])
    if isinstance(right, sympy.Eq):
        return _wrap_rows(prefix, _split_terms(right.lhs, f" = {latex(right.rhs)}"))
    return _wrap_rows(prefix, _split_terms(right, ""))


def _split_terms(expression: sympy.Basic, suffix: str) -> list[tuple[str, int]]:
    """Return the terms between which a row may break, with their widths."""
    is_wide = isinstance(expression, sympy.Add) and _estimate_width(expression) > MAX_ROW_WIDTH
    terms = expression.as_ordered_terms() if is_wide else [expression]
    texts = [_SymbolPrinter().doprint(term) for term in terms]
    texts[1:] = ["{}" + "+ " * (not text.startswith("-")) + text for text in texts[1:]]
    texts[-1] += suffix
    return [(text, _estimate_width(term) + 2) for text, term in zip(texts, terms)]


def _wrap_rows(prefix: str, pieces: list[tuple[str, int]]) -> list[str]:
    rows, row_width = [prefix], 0
    for text, width in pieces:
        if row_width and row_width + width > MAX_ROW_WIDTH:
            rows, row_width = [*rows, ""], 0
        rows[-1] += " " * bool(row_width) + text
        row_width += width
    return rows


def _estimate_width(expression: sympy.Basic) -> int:
    if isinstance(expression, sympy.Add):
        return sum(_estimate_width(term) + 2 for term in expression.args) - 2
    sides = sympy.fraction(expression) if isinstance(expression, sympy.Expr) else [expression]
    return max(len(re.sub(r"[* ]|qrt", "", str(side))) for side in sides)
