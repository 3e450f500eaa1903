"""The options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import dynamics
from fwsp.cli.formatting import describe_table
from fwsp.cli.output import TABLE_REPORTS, Output, print_message
from fwsp.cli.parameter_types import COUNT, NUMBERS, SETTING, collect_pairs

Command = Callable[..., None]

_GAME_OPTIONS = [
    click.argument("problem"),
    click.option(
        "--set",
        "overrides",
        type=SETTING,
        multiple=True,
        help="Override a parameter of the problem. Repeatable.",
    ),
]
_START_OPTIONS = [
    click.option("--p0", type=NUMBERS, help="Initial allocation p over the arms."),
    click.option("--mu0", type=NUMBERS, help="Initial weights mu over the scenarios."),
]
_OUTPUT_OPTIONS = {
    "json": click.option("--json", is_flag=True, help="Print the result as one JSON object."),
    "plot": click.option(
        "--plot", is_flag=True, help="Write figures as PDF and PNG, and their data as CSV."
    ),
    "svg": click.option("--svg", is_flag=True, help="Also write figures as SVG."),
    "save": click.option(
        "--save",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Save the result, for `fwsp plot` or load_result.",
    ),
    "out": click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Directory for figures and other output files.  [default: fwsp-out]",
    ),
}

SEED = click.option("--seed", type=COUNT, default=0, help="Seed of the random number generator.")
WORKERS = click.option(
    "--workers", type=COUNT, help="Number of parallel workers.  [default: all processors]"
)


def add_output_options(*excluded: str) -> Callable[[Command], Command]:
    """Return a decorator that passes the output options, except `excluded`, as `output`."""

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            output = Output(
                **{name: arguments.pop(name) for name in _OUTPUT_OPTIONS if name in arguments}
            )
            output.validate_paths(arguments.get("game"))
            command(output=output, **arguments)

        for name, option in reversed(_OUTPUT_OPTIONS.items()):
            if name not in excluded:
                option(run_command)
        return run_command

    return decorate_command


def add_game_options(has_start: bool = True) -> Callable[[Command], Command]:
    """Return a decorator that passes PROBLEM, --set, and optionally --p0 and --mu0, as `game`."""

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(
            problem: str, overrides: Any, p0: Any = None, mu0: Any = None, **arguments: Any
        ) -> None:
            from dynamics.problems.loading import load_with_reports

            game, reports = load_with_reports(problem, collect_pairs("--set", overrides))
            click.get_current_context().meta[TABLE_REPORTS] = reports
            for report in () if arguments.get("json") else reports:
                print_message(describe_table(report), err=bool(arguments.get("latex")))
            command(game=_replace_start(game, p0, mu0) if p0 or mu0 else game, **arguments)

        for option in reversed(_GAME_OPTIONS + _START_OPTIONS * has_start):
            option(run_command)
        return run_command

    return decorate_command


def _replace_start(game: "dynamics.Game", p0: Any, mu0: Any) -> "dynamics.Game":
    """Set the start in `game` and in its problem, which sweeps and saved results rebuild."""
    p, mu = game.start(p0, mu0)
    start = {key: point for key, point in (("p", p0), ("mu", mu0)) if point}
    problem = {**game.problem, "start": {**game.problem.get("start", {}), **start}}
    return replace(game, p0=p, mu0=mu, problem=problem)
