"""The options that describe a family of random games."""

import functools
from typing import Any

import click
from click.core import ParameterSource

import dynamics
from fwsp.cli.options import Command
from fwsp.cli.parameter_types import COUNT, OPTION, ParsedType, collect_pairs


def _parse_range(text: str) -> tuple[int, int]:
    low, high = text.split(":") if ":" in text else (text, text)
    return int(low), int(high)


_RANGE = ParsedType("n[:n]", _parse_range, "a whole number or a range, such as 4 or 3:6")
_OPTIONS = {
    "random": {"metavar": "MODEL", "help": "Use random games of this model, such as gaussian."},
    "arms": {"type": _RANGE, "default": "3:6", "help": "Number of arms of the random games."},
    "count": {"type": COUNT, "default": 200, "help": "Number of random games."},
    "dimension": {"type": _RANGE, "help": "Features, outputs or scenarios of the random games."},
    "task": {"help": "Task of the random games.  [default: best-arm]"},
    "key": {
        "type": OPTION,
        "multiple": True,
        "help": "A problem key of the random games, such as k=2. Repeatable.",
    },
}


def add_random_options(command: Command) -> Command:
    """Pass --random and its options as `random_games`, which is empty without --random.

    The command must also have the option --seed.
    """

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        values, games = {name: arguments.pop(name) for name in _OPTIONS}, []
        if values["random"] is None:
            for name in _OPTIONS:
                if (
                    click.get_current_context().get_parameter_source(name)
                    != ParameterSource.DEFAULT
                ):
                    raise click.UsageError(f"--{name} needs --random MODEL.")
        else:
            keys = collect_pairs("--key", values["key"])
            settings = {name: values[name] for name in ("count", "task", "dimension")}
            settings |= {"model": values["random"], "n_arms": values["arms"]}
            settings["seed"] = arguments["seed"]
            if repeated := sorted(keys.keys() & settings.keys()):
                raise click.UsageError(f"--key cannot set {repeated[0]}, which has its own option.")
            games = dynamics.generate_games(**settings, **keys)
        command(random_games=games, **arguments)

    for name, settings in reversed(_OPTIONS.items()):
        click.option(f"--{name}", **settings)(run_command)  # type: ignore[arg-type]
    return run_command
