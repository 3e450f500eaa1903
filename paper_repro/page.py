"""One HTML page with each claim beside its evidence, and the figures as files."""

from functools import partial
from os import PathLike
from pathlib import Path

from matplotlib.axes import Axes

import figures
from dynamics.inputs import validate_choice
from figures.files import attach_data, get_caption, get_columns
from paper_repro.certificates import write_certificates
from paper_repro.claims import DIFFERENCES, Outcome, PlotCall
from paper_repro.outline import CHAPTERS, THEOREMS, TITLES
from paper_repro.reproduction import Reproduction

TITLE = "Frank–Wolfe Self-Play, reproduced"
INTRODUCTION = "Each checkable statement of the FWSP paper and the PEPS poster, with its evidence."
THE_GAME = (
    "An experimenter divides the samples among K arms in proportions p, to answer a question such "
    "as which arm is best.",
    "A skeptic puts weights μ on the scenarios x in which the answer is wrong. D(p, x) is the "
    "evidence against x that one sample gives.",
    "The experimenter maximises the payoff F(p, μ) = Σ μₓ D(p, x), and the skeptic minimises it. "
    "F* is the value of this game.",
    "In Frank–Wolfe Self-Play (FWSP) the iterates (pₙ, μₙ) step towards each player's best reply "
    "to the linearised payoff. The flow is their limit in continuous time t.",
    "V is the sum of what those two replies would gain, and Gap is what exact best replies would "
    "gain. Both are 0 at an equilibrium.",
)
SOURCES = (
    "FWSP is the extended abstract of Liu, Qin and You, “Pure Exploration via Frank–Wolfe "
    "Self-Play” (arXiv:2509.19901). The PEPS poster is Li, Jamieson and Jain, “Optimal "
    "Exploration is no harder than Thompson Sampling”.\n\n"
    "Open a line below for its evidence. Statements are in our words. A limit or a statistical "
    "statement holds if the test in its note passes, which is not a proof.\n\n"
    "An erratum is a misprint. A clarification is a point that the papers leave open, or a choice "
    "that an implementation must make. The verdict on either is about the reading proposed here. "
    "“In part” means that the statement holds, but some of the source's numbers differ from ours."
)
OPENING_FIGURE = "lyapunov-three-arm"
# The source's text or numbers differ from ours in these kinds, so a tick would mislead.
BADGES = {"erratum": "corrected", "clarification": "clarified", "comparison": "within tolerance"}


def write_reproduction(
    reproduction: Reproduction, out: str | PathLike[str], command: str, svg: bool = False
) -> Path:
    """Write `out`/reproduction.html with `figures` and `certificates`, and return the page."""
    certificates = write_certificates((claim.name for claim in reproduction.claims), Path(out))
    outcomes = {outcome.name: outcome for outcome in reproduction.claims}
    # A saved result may hold a claim that has since been removed.
    chapters = CHAPTERS | {"Other claims": {name: name for name in outcomes if name not in TITLES}}
    sections = [
        _build_section(outcomes[name], chapter, title, certificates[name])
        for chapter, titles in chapters.items()
        for name, title in titles.items()
        if name in outcomes
    ]
    opening_figure = {
        stem: partial(_draw_plot, plot)
        for outcome in reproduction.claims
        for stem, plot in outcome.figures.items()
        if stem == OPENING_FIGURE
    }
    opening = figures.Section(
        "overview", "All claims", None, f"{reproduction.sentence}\n\n{SOURCES}", {}, opening_figure
    )
    size = "publication" if reproduction.full else "default"
    return figures.write_page(
        Path(out) / "reproduction.html",
        TITLE,
        "\n".join([INTRODUCTION, *THE_GAME]),
        [opening, *sections],
        {"Command": command, "Seed": reproduction.seed, "Size": size},
        svg=svg,
    )


def _build_section(
    outcome: Outcome, chapter: str, title: str, certificates: list[str]
) -> figures.Section:
    columns, is_upheld = outcome.get_summary_columns(), outcome.verdict in ("proved", "holds")
    badge = "in part" if DIFFERENCES in outcome.facts else BADGES.get(outcome.kind, "")
    return figures.Section(
        name=outcome.name,
        title=title,
        verdict=outcome.verdict,
        statement=outcome.statement,
        facts={
            **columns,
            "Our reading": None if outcome.kind == "claim" else outcome.verdict,
            "Note": outcome.detail or None,
            **outcome.facts,
            "Certificates": " ".join(certificates) or None,
            "To repeat": f"fwsp reproduce {outcome.name}",
        },
        figures={
            stem: partial(_draw_plot, plot)
            for stem, plot in outcome.figures.items()
            if stem != OPENING_FIGURE
        },
        latex=list(outcome.latex),
        group=chapter,
        # The opening table has the theorems, and whatever did not pass.
        digest={"Claimed": outcome.claimed, "Computed": outcome.computed}
        if outcome.name in THEOREMS or not is_upheld
        else {},
        is_folded=True,
        badge=badge if is_upheld else "",
    )


def _draw_plot(figure: PlotCall) -> Axes:
    # The name may come from a saved file, which must not be able to call a function that writes.
    plots = [name for name in figures.__all__ if name.startswith("plot_")]
    ax = getattr(figures, validate_choice("plot", figure.plot, plots))(*figure.arguments)
    if figure.subject:
        attach_data(ax, f"{figure.subject}. {get_caption(ax)}", get_columns(ax))
    return ax
