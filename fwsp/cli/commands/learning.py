"""The command `learn`."""

from typing import Any

import click

import dynamics
from fwsp.cli import options
from fwsp.cli.formatting import describe_result, describe_table
from fwsp.cli.options import add_output_options
from fwsp.cli.output import TABLE_REPORTS, Output, export_game, print_message
from fwsp.cli.parameter_types import COUNT, NUMBERS, OPTION, SETTING, collect_pairs
from fwsp.cli.planned_files import list_learner_tables
from fwsp.cli.random_options import add_random_options

COMPARISON_PREFIX = "comparison"


@click.command("learn")
@click.argument("problems", metavar="[PROBLEM]...", nargs=-1)
@click.option(
    "--set",
    "overrides",
    type=SETTING,
    multiple=True,
    help="Override a parameter of each PROBLEM. Repeatable.",
)
@add_random_options
@click.option(
    "--algorithm",
    "algorithms",
    multiple=True,
    default=["fwsp"],
    help="fwsp, peps, thompson, top-two, track-and-stop, fws, lingame, lingape, top-two-ids, "
    "eb-tc, lucb, rage, successive-halving, oracle or uniform. "
    "To compare several, repeat the option or separate the names with commas.",
)
@click.option(
    "--option",
    "algorithm_options",
    type=OPTION,
    multiple=True,
    help="Set an option of the algorithm, as in beta=0.6. Repeatable.",
)
@click.option(
    "--rounds", type=COUNT, default=100_000, help="Maximum number of rounds in a replication."
)
@click.option("--replications", type=COUNT, default=64, help="Number of independent replications.")
@click.option(
    "--delta",
    "deltas",
    type=NUMBERS,
    multiple=True,
    help="Stop at this error probability. For several, repeat the option or use commas.",
)
@click.option(
    "--stopping", default="proved", help="Threshold of the stopping rule: proved or heuristic."
)
@options.SEED
@options.WORKERS
@click.option("--scheduler", metavar="ADDRESS", help="Address of a Dask scheduler to run on.")
@add_output_options()
def run_learn(
    output: Output,
    problems: tuple[str, ...],
    overrides: Any,
    random_games: list["dynamics.Game"],
    algorithms: Any,
    algorithm_options: Any,
    deltas: Any,
    **settings: Any,
) -> None:
    """Simulate learning algorithms that observe only noisy rewards.

    Each algorithm runs on each PROBLEM and each --random game, at each --delta, with common random
    numbers. With --out, finished replications are stored in that directory, so the same command
    resumes after an interruption.
    """
    from dynamics.inputs import validate_choice
    from dynamics.learning import LEARNERS
    from dynamics.storage import require_replaceable, write_outputs

    games = _load_games(problems, overrides, output) + random_games
    if not games:
        raise click.UsageError("Give at least one PROBLEM, or --random MODEL.")
    requested = [name for argument in algorithms for name in argument.split(",")]
    names = list(dict.fromkeys(validate_choice("algorithm", name, LEARNERS) for name in requested))
    deltas = list(dict.fromkeys(delta for argument in deltas for delta in argument)) or [None]
    is_grid = len(games) > 1 or len(deltas) > 1
    prefix = COMPARISON_PREFIX if is_grid else games[0].name
    output.validate_paths(None if is_grid else games[0])
    files = (
        [output.create_directory() / name for name in list_learner_tables(prefix, is_grid)]
        if output.writes_figures
        else []
    )
    for file in files:
        require_replaceable(file)
    settings["options"] = collect_pairs("--option", algorithm_options)
    comparison = dynamics.compare_learners(games, names, deltas, out=output.out, **settings)
    studies = comparison.studies
    table = comparison.means if is_grid else dynamics.comparison_table(studies)
    if is_grid:
        text = comparison.summary()
        fields = {"games": [export_game(game) for game in games], "summary": text}
        output.print_data(comparison.as_dict() | fields, text)
        output.save_result(comparison)
    elif len(studies) == 1:
        output.print_and_save(studies[0], describe_result(studies[0], p=studies[0].allocation))
    else:
        text = repr(table)
        output.print_data({"studies": studies, "summary": text} | export_game(games[0]), text)
        output.save_result(studies)
    if files:
        texts = (table.csv(), comparison.latex() if is_grid else table.latex(), comparison.csv())
        write_outputs({file: text.encode() for file, text in zip(files, texts)})
        for file in files:
            print_message(f"Wrote {file}")
    output.write_figures(comparison if is_grid else studies, f"{prefix}-learn")


def _load_games(problems: tuple[str, ...], overrides: Any, output: Output) -> list["dynamics.Game"]:
    from dynamics.problems.loading import load_with_reports

    if overrides and not problems:
        raise click.UsageError("--set needs PROBLEM.")
    loaded = [load_with_reports(name, collect_pairs("--set", overrides)) for name in problems]
    reports = [report for _, reports in loaded for report in reports]
    click.get_current_context().meta[TABLE_REPORTS] = reports
    for report in () if output.json else reports:
        print_message(describe_table(report), err=False)
    return [game for game, _ in loaded]
