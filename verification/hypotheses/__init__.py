"""Whether a game meets the theorems' hypotheses: a proof, a counterexample, or a search."""

from verification.hypotheses.auditing import Audit, audit
from verification.hypotheses.notes import describe_nonunique_optimum

__all__ = ["Audit", "audit", "describe_nonunique_optimum"]
