"""Problem files, the tables that they name, and the bundled examples."""

from dynamics.problems.building import build
from dynamics.problems.bundled import example_file, examples
from dynamics.problems.loading import load

__all__ = ["build", "example_file", "examples", "load"]
