"""Loading of a game from a problem file or a bundled example."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from decimal import InvalidOperation
from numbers import Real
from pathlib import Path
from typing import Any

from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.problems.building import build
from dynamics.problems.bundled import EXAMPLE_FILES
from dynamics.problems.cells import parse_losslessly
from dynamics.problems.files import read_text
from dynamics.problems.keys import normalize_problem
from dynamics.problems.tables import LAYOUT_KEYS, TableReport, inline_tables

MAX_MEGABYTES = 8
# The probable correction of an invalid TOML value, by a pattern that matches its start.
TOML_HINTS = {
    r"[-+]?\.\d": "write a 0 before the decimal point",
    r"True|False": "write true and false in lower case",
    r"[-+]?[A-Za-z“‘]": "put names and expressions in straight quotes",
    r"\(": "write lists in square brackets",
}


def load(
    source: str | os.PathLike[str], parameters: Mapping[str, float | Real | str] | None = None
) -> Game:
    """Load the game of a problem file or a bundled example.

    Parameters
    ----------
    source : str or path-like
        The path of a TOML problem file, whose suffix ``.toml`` may be omitted, or a name from
        `examples`. A file takes precedence over an example of the same name.
    parameters : mapping of str to number or str, optional
        New values for some of the names in the file's section ``[parameters]``.

    Returns
    -------
    Game
        The game, named after the file.

    Raises
    ------
    ProblemError
        If the file or a table that it names cannot be read, or the problem is invalid.

    See Also
    --------
    build : Build a game from the same keys in a mapping.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.load("three-arm-c", {"c": 2})
    three-arm-c: 3 arms, 2 scenarios
    """
    return load_with_reports(source, parameters)[0]


def load_with_reports(
    source: str | os.PathLike[str], parameters: Mapping[str, float | Real | str] | None = None
) -> tuple[Game, list[TableReport]]:
    """Return the game that `load` returns, and a report on each table file that was read."""
    file = _locate_file(source)
    problem, reports = inline_tables(normalize_problem(_read_toml(file), LAYOUT_KEYS), file.parent)
    return replace(build(problem, parameters), name=file.stem), reports


def _locate_file(source: Any) -> Path:
    if not isinstance(source, (str, os.PathLike)):
        raise ProblemError(f"load takes a file or the name of an example, not {source!r:.40}.")
    file = Path(os.path.expanduser(source))
    if os.path.exists(file) and not file.is_dir():
        return file
    name = str(source).casefold().replace("_", "-")
    # The user's file takes precedence over a bundled example of the same name.
    for candidate in (f"{file}.toml", *[f"{name}.toml"] * (name in EXAMPLE_FILES)):
        if os.path.isfile(candidate):
            return Path(candidate)
    if name in EXAMPLE_FILES:
        return EXAMPLE_FILES[name]
    nearest = difflib.get_close_matches(name[:100], EXAMPLE_FILES, n=1)
    hint = f"did you mean the example {nearest[0]!r}?" if nearest else "see `fwsp examples`."
    raise ProblemError(f"There is no file or bundled example {str(source)!r:.200}: {hint}")


def _read_toml(file: Path) -> dict[str, Any]:
    if file.suffix.lower() == ".fwsp":
        raise ProblemError(f"{file.name} is a saved result, not a problem: see `fwsp plot`.")
    if file.suffix.lower() in (".csv", ".tsv", ".npy"):
        raise ProblemError(
            f"{file.name} is a table: name it in a problem file, as in means = {file.name!r}."
        )
    text = read_text(file, MAX_MEGABYTES)
    try:
        return tomllib.loads(text, parse_float=parse_losslessly)
    except RecursionError:
        raise ProblemError(f"{file.name} nests its lists too deeply.") from None
    except (ValueError, InvalidOperation) as error:
        raise ProblemError(
            f"{file.name} is not valid TOML: {_format_toml_error(error, text)}."
        ) from None


def _format_toml_error(error: Exception, text: str) -> str:
    """Append the offending text to tomllib's message, quoted so that a no-break space shows."""
    if not (location := re.search(r"\(at line (\d+), column (\d+)\)", str(error))):
        return str(error)
    rest = text.split("\n")[int(location[1]) - 1][int(location[2]) - 1 :].rstrip("\r")
    hint = next((hint for start, hint in TOML_HINTS.items() if re.match(start, rest)), None)
    advice = f"; {hint}" if hint and str(error).startswith("Invalid value") else ""
    return f"{error} at {rest[:20]!r}{advice}" if rest else str(error)
