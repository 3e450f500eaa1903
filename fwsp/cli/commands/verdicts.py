"""The commands whose exit status is a verdict: `reproduce`, `check`, `derive` and `sweep`."""

from dataclasses import replace
from typing import Any

import click

import dynamics
import figures
import verification
from fwsp.cli import options
from fwsp.cli.formatting import describe_result, format_columns
from fwsp.cli.options import add_game_options, add_output_options
from fwsp.cli.output import Output, exit_with_verdict, get_command_line, print_message
from fwsp.cli.parameter_types import GRID, NUMBER, collect_pairs


@click.command("reproduce")
@click.argument("claims", nargs=-1, metavar="[CLAIM]...")
@click.option("--list", "list_only", is_flag=True, help="List the claims without checking them.")
@click.option("--full", is_flag=True, help="Run the experiments at their published size.")
@click.option(
    "--details", is_flag=True, help="Print the claimed and computed value of every claim."
)
@options.SEED
@add_output_options("plot")
def run_reproduce(
    output: Output, claims: tuple[str, ...], list_only: bool, details: bool, **settings: Any
) -> None:
    """Check the papers' claims and write an HTML report.

    Without CLAIM, check every claim. Finished claims are stored in the output directory, so the
    same command resumes after an interruption.
    """
    if list_only:
        return _list_claims(output, claims)
    import paper_repro
    from paper_repro.page import write_reproduction

    output_directory = output.create_directory()
    reproduction = paper_repro.reproduce(claims, out=output_directory, **settings)
    text = reproduction.format_details() if details else reproduction.summary()
    output.print_data(reproduction, text)
    output.save_result(reproduction)
    page = write_reproduction(reproduction, output_directory, get_command_line(), svg=output.svg)
    print_message(f"Wrote {page}")
    return exit_with_verdict(reproduction.verdict)


def _list_claims(output: Output, names: tuple[str, ...]) -> None:
    from dynamics.inputs import validate_choice
    from paper_repro import get_declared_claims

    keys = ("name", "kind", "place", "statement", "claimed")
    registry = get_declared_claims()
    claims = [registry[validate_choice("claim", name, registry)] for name in names or registry]
    records = [{key: getattr(claim, key) for key in keys} for claim in claims]
    output.print_data(
        {"claims": records}, format_columns([(c.name, c.kind, c.place) for c in claims])
    )


@click.command("check")
@add_game_options()
@options.SEED
@click.option("--budget", type=NUMBER, help="Multiplier of the default work budget.")
@click.option("--no-page", is_flag=True, help="Do not write the HTML report or figures.")
@add_output_options("plot")
def run_check(game: "dynamics.Game", output: Output, no_page: bool, **settings: Any) -> None:
    """Check the theorems' hypotheses and conclusions on a game.

    Print a verdict for each, and write report.html to the output directory.
    """
    output_directory = None if no_page else output.create_directory()
    report = verification.check(game, **settings)
    output.print_and_save(report, describe_result(report))
    if output_directory:
        file = figures.write_report(report, output_directory, get_command_line(), svg=output.svg)
        print_message(f"Wrote {file}")
    exit_with_verdict(report.verdict)


@click.command("derive")
@add_game_options()
@click.option("--latex", is_flag=True, help="Print the result as LaTeX.")
@click.option(
    "--symbolic",
    multiple=True,
    metavar="NAME",
    help="Treat this parameter as a symbol.",
)
@click.option(
    "--time-limit", type=NUMBER, default=20, help="Timeout of the derivation, in seconds."
)
@add_output_options("plot", "svg", "out")
def run_derive(game: "dynamics.Game", output: Output, latex: bool, **settings: Any) -> None:
    """Derive the equilibrium of a small game in closed form."""
    derivation = verification.derive(game, **settings)
    if latex:
        output.write_result(derivation, derivation.latex(), latex=derivation.latex())
    else:
        output.write_result(derivation, describe_result(derivation))
    exit_with_verdict(None if derivation.closed_form else "inconclusive")


@click.command("sweep")
@add_game_options()
@click.option(
    "--vary",
    type=GRID,
    multiple=True,
    required=True,
    help="Values of a parameter: c=FIRST:LAST:COUNT, c=FIRST:LAST:COUNT:log or c=1,2,5. "
    "Give it twice to vary two parameters.",
)
@click.option("--checks/--no-checks", default=True, help="Run `check` at each point.")
@options.WORKERS
@options.SEED
@click.option(
    "--plot/--no-plot", "writes_figures", default=True, help="Write figures, and their data as CSV."
)
@add_output_options("plot")
def run_sweep(
    game: "dynamics.Game", output: Output, vary: Any, writes_figures: bool, **settings: Any
) -> None:
    """Solve and check a game over a grid of its parameters.

    Finished points are stored in the output directory, so the same command resumes after an
    interruption. With --no-plot they are stored only if --out is given.
    """
    output_directory = output.create_directory() if writes_figures or output.out else None
    output = (
        replace(output, plot=True) if writes_figures else Output(json=output.json, save=output.save)
    )
    output.validate_paths()
    result = verification.sweep(
        game, collect_pairs("--vary", vary), out=output_directory, **settings
    )
    # Each point has its own certified answer, so that of the base game is saved but not printed.
    printed = replace(result, game=replace(game, answer=None))
    replace(output, save=None).print_and_save(printed, describe_result(printed))
    output.save_result(result)
    output.write_figures(result, f"{game.name}-sweep")
    exit_with_verdict(result.verdict)
