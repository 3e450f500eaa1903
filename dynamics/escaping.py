"""Escaping of user text, so that LaTeX and spreadsheets display it and never execute it."""

from typing import Any

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def escape_latex(text: str) -> str:
    """Return `text` on one line, with LaTeX's special characters escaped."""
    return " ".join(text.split()).translate(_LATEX)


def escape_csv_cell(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
