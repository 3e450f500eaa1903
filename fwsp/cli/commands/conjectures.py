"""The command `falsify`."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import dynamics
import verification
from fwsp.cli import options
from fwsp.cli.formatting import describe_table
from fwsp.cli.options import add_output_options
from fwsp.cli.output import Output, exit_with_verdict, print_message
from fwsp.cli.parameter_types import NUMBER, NUMBERS, SETTING, collect_pairs
from fwsp.cli.random_options import add_random_options

LINE_WIDTH = 100
PROBLEM_FILE, FIGURE_STEM = "counterexample.toml", "counterexample"


# A conjecture may begin with a minus sign.
@click.command("falsify", context_settings={"ignore_unknown_options": True})
@click.argument("conjecture")
@click.argument("problem", required=False)
@click.option(
    "--set", "overrides", type=SETTING, multiple=True, help="Override a parameter of PROBLEM."
)
@click.option("--shrink-game", is_flag=True, help="Also simplify PROBLEM in a counterexample.")
@add_random_options
@click.option("--speeds", type=NUMBERS, default="1,1", help="Speeds of p and mu.")
@click.option("--temperature", type=NUMBER, default=0, help="Temperature of logit replies.")
@click.option("--budget", type=NUMBER, help="Multiplier of the default amount of search.")
@options.WORKERS
@options.SEED
@add_output_options()
def run_falsify(
    output: Output,
    problem: str | None,
    overrides: Any,
    shrink_game: bool,
    random_games: list["dynamics.Game"],
    **settings: Any,
) -> None:
    """Search for a counterexample to an inequality along the flow.

    CONJECTURE is an inequality such as "d(gap) <= 0", in V, V_p, V_mu, gap, F, min_D, F_star, t
    and entries such as p1, mu1, D1 and g1. d(...) is a time derivative, and initial(...) a value
    at t = 0. Give either PROBLEM or --random.

    A counterexample is written to the output directory as a problem file and a figure, with a
    certificate where one exists.
    """
    from dynamics.problems.loading import load_with_reports

    if problem and problem.startswith("--"):
        raise click.NoSuchOption(problem)
    if (problem is None) != bool(random_games):
        raise click.UsageError("Give either PROBLEM or --random MODEL.")
    if overrides and problem is None:
        raise click.UsageError("--set needs PROBLEM.")
    games: Any = random_games
    tables: list[Any] = []
    if problem is not None:
        game, tables = load_with_reports(problem, collect_pairs("--set", overrides))
        games = [game] if shrink_game else game
        for table in () if output.json else tables:
            print_message(describe_table(table), err=False)
    check = verification.check_conjecture(games=games, **settings)
    text = textwrap.fill(f"{check.verdict}: {check.detail}", LINE_WIDTH, break_on_hyphens=False)
    if not output.json:
        output.print_data(None, text)
    output.save_result(check)
    files, certificate = [], None
    if check.witness:
        output = replace(output, plot=True)
        files.append(_write_problem(check, output.create_directory()))
    files += output.write_figures(check, FIGURE_STEM if check.witness else "tightest")
    if check.witness and check.witness["time"] == 0:
        certificate = _write_certificate(check, output.create_directory())
    if output.json:
        extra = {"files": files, "certificate": certificate, "tables": tables, "summary": text}
        search = {key: check.evidence[key] for key in ("conjecture", "search")}
        output.print_data(check.as_dict() | search | extra, text)
    exit_with_verdict(check.verdict)


def _write_problem(check: "verification.Check", directory: Path) -> Path:
    from dynamics.problems.writing import format_problem
    from dynamics.storage import write_outputs

    witness, file = check.witness or {}, directory / PROBLEM_FILE
    problem = witness["problem"] | {"start": {"p": witness["p"], "mu": witness["mu"]}}
    comment = (
        f"{witness['conjecture']} fails at t = {witness['time']!r} from this start,\n"
        f"with speeds {witness['speeds']} and temperature {witness['temperature']!r}."
    )
    write_outputs({file: format_problem(problem, comment).encode()})
    print_message(f"Wrote {file}")
    return file


def _write_certificate(check: "verification.Check", directory: Path) -> dict[str, Any]:
    """Write the certificate of the witness if there is one, and return its files or the reasons."""
    from verification.certificates import certify_game

    game = dynamics.build((check.witness or {})["problem"])
    try:
        certificate = certify_game(game, conjecture=check)
        reasons = list(certificate.uncertified)
        is_certified = any(claim["kind"] == "counterexample" for claim in certificate.claims)
    except (dynamics.BudgetError, dynamics.ProblemError) as error:
        reasons, is_certified = [str(error)], False
    if not is_certified:
        print_message(f"Not certified: {' '.join(reasons)}")
        return {"files": [], "uncertified": reasons}
    files = certificate.write(directory)
    print_message(f"Wrote {' and '.join(map(str, files))}")
    return {"files": files, "uncertified": reasons}
