"""The commands `solve`, `integrate` and `iterate`."""

from pathlib import Path
from typing import Any

import click

import dynamics
import figures
from dynamics.errors import BudgetError
from fwsp.cli.formatting import describe_result, format_columns, format_largest_weights
from fwsp.cli.options import add_game_options, add_output_options
from fwsp.cli.output import Output, exit_with_verdict, print_message
from fwsp.cli.parameter_types import COUNT, NUMBER, NUMBERS

_add_all_gaps_option = click.option(
    "--all-gaps", is_flag=True, help="With --json, compute gap in every row, however long it takes."
)


@click.command("solve")
@add_game_options()
@click.option(
    "--tolerance", type=NUMBER, default=1e-12, help="Relative width of the bracket on F*."
)
@click.option(
    "--delta",
    type=NUMBER,
    help="Error probability for a lower bound on the sample count.",
)
@add_output_options()
def run_solve(game: "dynamics.Game", output: Output, tolerance: float, delta: float | None) -> None:
    """Compute the optimal allocation and bounds on the value F*.

    The exit status is 3 if the bounds do not reach the tolerance.
    """
    solution = dynamics.solve(game, tolerance=tolerance)
    scenarios = format_largest_weights(solution.mu, game.get_scenario_label, limit=4)
    lines, extra_fields = [f"The skeptic plays: {scenarios}."], {}
    if delta is not None:
        samples, sentence = _describe_sample_bound(solution, delta)
        extra_fields = {"delta": delta, "samples": samples, "asymptotic": game.answer is not None}
        lines.append(sentence)
    output.write_result(solution, describe_result(solution, *lines, p=solution.p), **extra_fields)
    exit_with_verdict(None if solution.converged else "inconclusive")


def _describe_sample_bound(solution: "dynamics.Solution", delta: float) -> tuple[float | None, str]:
    samples = solution.samples(delta)
    if not (solution.converged and solution.lower > 0):
        return None, "There is no bound on the samples, which needs a known and positive F*."
    if answer := solution.game.answer:
        scope = f" It covers only methods that return {answer.label}." if answer.pinned else ""
        return samples, (
            f"T* kl(delta, 1 - delta) is {samples:.6g} samples at delta = {delta:g}. This bound "
            f"is asymptotic: it holds only as delta tends to 0.{scope}"
        )
    return samples, f"At delta = {delta:g}, no method averages under {samples:.6g} samples."


@click.command("integrate")
@add_game_options()
@click.option("--until", type=NUMBER, help="Final time.  [default: the last of --at, or 10]")
@click.option("--at", type=NUMBERS, help="Times at which to report the state.")
@click.option("--tolerance", type=NUMBER, default=1e-9, help="Error tolerance for the state.")
@click.option("--seed", type=COUNT, help="Seed that selects a solution if it is not unique.")
@click.option("--budget", type=COUNT, default=1_000_000, help="Maximum number of switches.")
@click.option("--speeds", type=NUMBERS, default="1,1", help="Speeds of p and of mu.")
@click.option("--temperature", type=NUMBER, default=0.0, help="Temperature of logit replies.")
@click.option(
    "--animate",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.gif",
    help="Write an animation of the path beside V.",
)
@_add_all_gaps_option
@add_output_options()
def run_integrate(
    game: "dynamics.Game",
    output: Output,
    until: float | None,
    at: list[float] | None,
    animate: Path | None,
    all_gaps: bool,
    **settings: Any,
) -> None:
    """Integrate the continuous-time dynamics.

    If the budget of switches is exhausted, print the path up to that time and exit with status 3.
    """
    output.all_gaps = all_gaps
    if animate:
        output.validate_animation_file(animate)
    try:
        path = dynamics.integrate(game, until, at, **settings)
    except BudgetError as error:
        if error.path is not None:
            _write_path(output, error.path, at, animate)
        raise
    _write_path(output, path, at, animate)


def _write_path(
    output: Output, path: "dynamics.Path", at: list[float] | None, animate: Path | None
) -> None:
    # A path that stopped before every time in `at` has a grid for its rows.
    table = ["", _format_states(path)] if at and set(path.t) <= set(at) else []
    text = describe_result(path, *table, p=path.p[path.t.argmax()])
    output.write_result(path, text, until=path.until)
    if animate:
        figures.animate_flow(path, animate)
        print_message(f"Wrote {animate}")


def _format_states(path: "dynamics.Path") -> str:
    from dynamics.results import format_vector

    rows = [
        (f"{t:g}", f"{V:.6g}", format_vector(p, digits=9), format_vector(mu, digits=9))
        for t, V, p, mu in zip(path.t, path.V, path.p, path.mu)
    ]
    return format_columns([("t", "V", "p", "mu"), *rows])


@click.command("iterate")
@add_game_options()
@click.option("--steps", type=COUNT, default=1_000_000, help="Number of steps.")
@click.option("--n0", type=COUNT, help="Index of the first step.  [default: the number of arms]")
@click.option(
    "--rule", default="simultaneous", help="Update rule: simultaneous, alternating or vanilla."
)
@click.option(
    "--seed", type=COUNT, help="Seed for random tie-breaking.  [default: the lowest index wins]"
)
@click.option(
    "--step-size",
    multiple=True,
    metavar="EXPRESSION",
    help="Step size, in terms of n. Give it twice for p and for mu.  [default: 1/(n + 1)]",
)
@click.option("--temperature", type=NUMBER, default=0.0, help="Temperature of logit replies.")
@click.option("--checkpoints", type=COUNT, help="Number of iterates to store.  [default: 400]")
@_add_all_gaps_option
@add_output_options()
def run_iterate(
    game: "dynamics.Game",
    output: Output,
    step_size: tuple[str, ...],
    all_gaps: bool,
    **settings: Any,
) -> None:
    """Run the discrete updates of Frank-Wolfe Self-Play."""
    output.all_gaps = all_gaps
    step_sizes: Any = step_size[0] if len(step_size) == 1 else step_size or None
    run = dynamics.iterate(game, step_size=step_sizes, **settings)
    output.write_result(run, describe_result(run, p=run.p[-1]))
