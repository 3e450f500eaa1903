"""The `fwsp` command group, and the exit status of each kind of failure."""

import atexit
import gc
import io
import os
import sys
import traceback
from typing import Any, NoReturn

import click

from dynamics.errors import BudgetError, ProblemError
from fwsp.cli.commands import algorithms, certificates, conjectures, files, learning, verdicts
from fwsp.cli.output import ExitStatus, print_message, rescue_result


class CommandGroup(click.Group):
    """A click group that maps exceptions to exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in their declared order."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command. By default a failure would exit with status 1, which means refuted."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except click.UsageError as error:
            _exit_with_error(ExitStatus.BAD_INPUT, error.format_message() + rescue_result(ctx))
        except ProblemError as error:
            _exit_with_error(ExitStatus.BAD_INPUT, str(error) + rescue_result(ctx))
        except BudgetError as error:
            _exit_with_error(ExitStatus.INCONCLUSIVE, str(error))
        except MemoryError:
            _exit_with_error(
                ExitStatus.INCONCLUSIVE, "Out of memory; try a smaller problem or less work."
            )
        except KeyboardInterrupt:
            _exit_with_error(ExitStatus.INTERRUPTED, "Interrupted.")
        except BrokenPipeError:
            # Otherwise Python fails again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(ExitStatus.BROKEN_PIPE)
        except OSError as error:
            path = error.filename2 or error.filename
            _exit_with_error(
                ExitStatus.BAD_INPUT,
                f"Cannot use {path}: {error.strerror}." if path else str(error),
            )
        except Exception:
            traceback.print_exc()
            _exit_with_error(
                ExitStatus.INTERNAL_ERROR, "This is a bug in fwsp, not an error in your input."
            )


def _exit_with_error(status: ExitStatus, message: str) -> NoReturn:
    print_message(" ".join(message.splitlines()))
    sys.exit(status)


@click.group(
    cls=CommandGroup,
    commands=[
        verdicts.run_reproduce,
        verdicts.run_check,
        conjectures.run_falsify,
        algorithms.run_solve,
        algorithms.run_integrate,
        algorithms.run_iterate,
        verdicts.run_derive,
        certificates.run_certify,
        learning.run_learn,
        verdicts.run_sweep,
        files.run_examples,
        files.run_plot,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="fwsp", message="fwsp %(version)s")
def main() -> None:
    """Frank-Wolfe Self-Play for pure exploration in bandits.

    PROBLEM is a TOML file or the name of a bundled example: try `fwsp solve three-arm`.

    The exit status is 0 on success or if the checks hold, 1 if a statement is refuted, 2 for
    invalid input, and 3 if the result is inconclusive or a budget is exhausted.
    """
    # Importing numba makes many objects and no garbage. Scanning them repeatedly, and again at
    # exit, would take a third of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
