"""The names of the files that a command will write, so that they are validated before it runs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dynamics.games.game import Game

_PAGES = {"check": "report.html", "reproduce": "reproduction.html"}
_FIGURES = {
    "solve": ("allocation", "skeptic", "balance"),
    "integrate": ("allocation", "skeptic", "modes", "lyapunov"),
    "iterate": ("allocation", "skeptic", "bracket"),
    "learn": ("efficiency",),
    "sweep": ("value",),
}
_THREE_ARM_FIGURES = {"solve": ("portrait",), "integrate": ("flow",), "iterate": ("iterates",)}


def list_planned_files(
    command: str, parameters: Mapping[str, Any], game: "Game | None", writes_figures: bool
) -> list[str]:
    """Return the names in the output directory. Those that depend on the result are omitted."""
    if command == "certify":
        return ["certificate.json", "checker.py"]
    if command in _PAGES:
        writes_page = not (parameters.get("no_page") or parameters.get("list_only"))
        return [_PAGES[command]] * writes_page
    if game is None or not parameters.get("writes_figures", writes_figures):
        return []
    names = _FIGURES.get(command, ()) + _THREE_ARM_FIGURES.get(command, ()) * (game.n_arms == 3)
    suffixes = ["png", "pdf", "csv"] + ["svg"] * parameters.get("svg", False)
    return [f"{game.name}-{command}-{name}.{suffix}" for name in names for suffix in suffixes]


def list_learner_tables(prefix: str, is_grid: bool) -> list[str]:
    """Return the tables of `learn`: the means as CSV and LaTeX, and a grid's replications."""
    names = ["learners.csv", "learners.tex"] + ["replications.csv"] * is_grid
    return [f"{prefix}-{name}" for name in names]
