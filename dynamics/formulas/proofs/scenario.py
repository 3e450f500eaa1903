"""Prove the hypotheses for one scenario of a formula game."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import sympy

from dynamics.errors import ProblemError
from dynamics.formulas.domain import Condition
from dynamics.formulas.proofs.composition import prove_concave
from dynamics.formulas.proofs.signs import SignProver
from dynamics.formulas.proofs.singularities import SingularityCandidate, find_singularities
from dynamics.formulas.proofs.switches import prove_kinks_cancel

# The precision, in bits, at which to use `ScenarioProofs`. It resolves a ratio of 1 + 1e-300.
PROOF_PRECISION_BITS = 1280


class ScenarioProofs:
    """The proofs for one scenario's D, each computed on first use.

    The arms that D does not contain act only through their total, so they count as one arm.
    """

    def __init__(
        self, D: sympy.Expr, conditions: Sequence[Condition], arms: dict[sympy.Symbol, int]
    ) -> None:
        free_symbols = D.free_symbols.union(*(c.argument.free_symbols for c in conditions))
        used = sorted(free_symbols, key=arms.__getitem__)
        self.used_arms, self.n_arms = [arms[symbol] for symbol in used], len(arms)
        self.symbols = used + [sympy.Symbol("rest", positive=True)] * (len(used) < len(arms))
        self.prover = SignProver(self.symbols)
        self.original_D = self.D = D
        self.conditions = conditions
        with suppress(ProblemError):
            self.D = self.prover.prune_branches(D)

    @cached_property
    def domain_singularities(self) -> list[SingularityCandidate]:
        """The unproved conditions of the typed formula that `original_D` has lost."""
        return [
            SingularityCandidate(argument, False, signs)
            for argument, signs in self.conditions
            if not self.prover.infer_signs(argument) <= signs
        ]

    @cached_property
    def is_defined(self) -> bool:
        """Whether D is proved defined, including the branches that are never taken."""
        return not (
            self.domain_singularities or find_singularities(self.original_D, self.prover, order=0)
        )

    @cached_property
    def singularities(self) -> list[SingularityCandidate]:
        """The candidates at which D is not proved C¹. An empty list proves smoothness."""
        D = self.D if self.is_defined else self.original_D
        candidates = self.domain_singularities + find_singularities(D, self.prover, order=1)
        only_switches = candidates and all(singularity.is_switch for singularity in candidates)
        return [] if only_switches and prove_kinks_cancel(D) else candidates

    @cached_property
    def proof(self) -> str | None:
        """The name of the method that proves D concave, or None."""
        return prove_concave(self.D, self.prover) if self.is_defined else None
