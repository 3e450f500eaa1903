"""The `fwsp` command. It imports numerical code only when a subcommand runs."""

import sys

from fwsp.shadowing import validate_package_origin

try:
    for package in ("dynamics", "verification", "figures", "paper_repro"):
        validate_package_origin(package)
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit(2)  # The status for bad input.

from fwsp.cli.app import main

__all__ = ["main"]
