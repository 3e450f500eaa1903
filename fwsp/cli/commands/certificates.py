"""The command `certify`."""

import click

import dynamics
import verification
from fwsp.cli.options import add_game_options, add_output_options
from fwsp.cli.output import Output, exit_with_verdict, print_message


@click.command("certify")
@add_game_options(has_start=False)
@add_output_options("plot", "svg", "save")
def run_certify(game: "dynamics.Game", output: Output) -> None:
    """Write certificate.json, and a checker.py that needs only Python.

    The certificate has a bracket on F*, and for a formula a proof of concavity or a counterexample.
    What cannot be certified is named, with the reason.
    """
    certificate = verification.certify_game(game)
    files = certificate.write(output.create_directory()) if certificate.claims else []
    output.print_and_save(certificate, certificate.summary(), files=[*map(str, files)])
    for file in files:
        print_message(f"Wrote {file}")
    exit_with_verdict(certificate.verdict)
