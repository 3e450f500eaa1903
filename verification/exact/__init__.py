"""Exact results: D as formulas, the equilibrium and the path in closed form, and proofs."""

from verification.exact.derivation import Derivation
from verification.exact.deriving import derive
from verification.exact.forms import build_scenario_expressions

__all__ = ["Derivation", "build_scenario_expressions", "derive"]
