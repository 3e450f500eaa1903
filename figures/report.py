"""The HTML page of a `check` report."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dynamics.errors import ProblemError
from dynamics.games.answers import describe_answer
from dynamics.games.game import Game
from figures.dispatch import draw
from figures.page import Section, format_value, write_page
from verification.verdicts import Check

if TYPE_CHECKING:
    from verification.report import Report

SYMBOLS = (
    "The experimenter allocates samples by p, and the skeptic mixes the scenarios x by μ. D(p, x) "
    "is the evidence against x, and the payoff is F = Σ μₓ D(p, x). V is what both players could "
    "gain in the linearised payoff, and Gap what they could gain in F. The iterates (pₙ, μₙ) are "
    "FWSP's steps, and the flow is their limit in continuous time t."
)
MAX_TYPESET_LENGTH = 600
_SYMBOLS = {"mu": "μ", "mu0": "μ₀", "p0": "p₀", "n0": "n₀"}


class _CheckHeading(NamedTuple):
    group: str
    title: str
    latex: tuple[str, ...] = ()
    theorem: int | None = None


_HEADINGS = {
    "concavity": _CheckHeading(
        "Hypotheses",
        "Each D is concave along the simplex",
        (r"D\left(\frac{p+q}{2}, x\right) \ge \frac{D(p,x) + D(q,x)}{2}",),
    ),
    "smoothness": _CheckHeading(
        "Hypotheses",
        "Each D is continuously differentiable inside the simplex",
        (r"D(\cdot, x) \in C^1(\mathrm{int}\,\mathrm{\Delta}_K)",),
    ),
    "gradient": _CheckHeading("Hypotheses", "The supplied gradient is that of D"),
    "lyapunov": _CheckHeading(
        "Conclusions", "V falls exponentially along the flow", (r"\frac{dV}{dt} \le -V",), theorem=2
    ),
    "duality-gap": _CheckHeading(
        "Conclusions",
        "The duality gap stays under a bound that vanishes",
        (r"0 \le \mathrm{Gap}(t) \le V(t) \le V(0)\,e^{-t}",),
        theorem=3,
    ),
    "game-value": _CheckHeading(
        "Conclusions", "The iterates reach the game's value", (r"F(p_n, \mu_n) \to F^*",), theorem=1
    ),
    "tracking": _CheckHeading("Conclusions", "The iterates follow the flow"),
    "enclosure": _CheckHeading(
        "The value",
        "F* is enclosed in ball arithmetic",
        (r"F^* = \max\limits_p \min\limits_x D(p,x)",),
    ),
}


def write_report(
    report: "Report", out: str | PathLike[str], command: str = "", svg: bool = False
) -> Path:
    """Write the HTML page of a report, with each verdict, its witness and its figure.

    Parameters
    ----------
    report : Report
        A result of `check`.
    out : str or path-like
        The output directory. It receives ``report.html`` and ``figures/``.
    command : str, optional
        The command that produced the report, shown in the footer.
    svg : bool, default False
        Whether to write SVG too.

    Returns
    -------
    pathlib.Path
        The path of the page.

    Raises
    ------
    WriteError
        If an output file exists and is not an unmodified output of fwsp. Nothing is written in
        that case.

    Examples
    --------
    >>> import tempfile
    >>> import fwsp
    >>> report = fwsp.check(fwsp.load("three-arm"), budget=0.1)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fwsp.write_report(report, directory).name
    'report.html'
    """
    sections = [_build_check_section(check, report) for check in report.checks]
    if report.notes:
        notes = "\n".join(report.notes)
        sections.append(Section("notes", "Also noticed", statement=notes, group="The game"))
    sections.append(_build_problem_section(report.game))
    provenance = {"Command": command or None, "Seed": report.seed}
    title = f"FWSP on {report.game.name}"
    return write_page(
        Path(out, "report.html"), title, f"{report.sentence}\n{SYMBOLS}", sections, provenance, svg
    )


def _build_check_section(check: Check, report: "Report") -> Section:
    group, title, latex, theorem = _HEADINGS.get(
        check.name, _CheckHeading("Other checks", check.name)
    )
    # Without concavity, the best value found need not be F*.
    is_concave = any(c.name == "concavity" and c.verdict == "proved" for c in report.checks)
    if check.name == "game-value" and check.verdict != "refuted" and not is_concave:
        title, latex, theorem = "The iterates reach the best value found", (), None
    # "Refuted" beside a theorem's name would read as if the theorem were false.
    if group == "Conclusions" and report.hypotheses == "refuted":
        group = "What FWSP does anyway"
    elif theorem and check.verdict != "refuted":
        title += f" (Theorem {theorem})"
    facts: dict[str, Any] = {"Worst margin": check.margin}
    if check.witness:
        # In full, so that a reader can recompute the violation.
        facts |= {
            f"Witness {key}": format_value(v, exact=True)
            for key, v in _format_location(check.witness)
        }
    elif check.where and check.margin is not None:
        location = {
            key: format_value(value, max_entries=12) for key, value in _format_location(check.where)
        }
        facts = {"Tightest case": {"margin": format_value(check.margin), **location}}
    try:
        figures = draw(check)
    except ProblemError as error:
        # A user's D may fail at a point that only the figure visits. The verdict still stands.
        figures, facts["No figure"] = {}, str(error)
    return Section(check.name, title, check.verdict, check.detail, facts, figures, latex, group)


def _format_location(location: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the entries of `location` with display symbols and 1-based indices."""
    for key, value in location.items():
        if value is not None:
            yield _SYMBOLS.get(key, key), value + 1 if key in ("arm", "scenario") else value


def _build_problem_section(game: Game) -> Section:
    facts = {key: _format_problem_entry(key, value) for key, value in game.problem.items()}
    size = f"Arms: {game.n_arms:,}. Scenarios: {game.n_scenarios:,}."
    statement = " ".join([size, *describe_answer(game)])
    return Section(
        "problem", "The problem", None, statement, facts, {}, _format_formulas(game), "The game"
    )


def _format_formulas(game: Game) -> list[str]:
    """Return each D of a formula game as LaTeX, unless the formulas are too long."""
    expressions = getattr(game, "expressions", ())
    if not expressions or len(str(game.problem["scenarios"])) > MAX_TYPESET_LENGTH:
        return []
    from sympy import latex

    return [f"D(p, {x}) = {latex(D)}" for x, D in enumerate(expressions, 1)]


def _format_problem_entry(key: str, value: Any) -> str | None:
    if value is None or callable(value) or (isinstance(value, Mapping) and not value):
        return None
    if key == "scenarios":
        return "\n".join(f"D(p, {x}) = {formula}" for x, formula in enumerate(value, 1))
    return format_value(value, exact=True, max_entries=20)
