"""The certificate as a whole, and the claim of a bracket on F*."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from verification.certificates.checker.arithmetic import (
    Enclosure,
    compute_dot,
    get_upper,
)
from verification.certificates.checker.inputs import (
    read_list,
    read_number,
    read_weights,
    require,
    require_keys,
)

FORMAT_VERSION = 1
MODELS: dict[str, Callable[[dict], Any]] = {}


def bound_mixture(witnesses: Any, keys: str, compute_plane: Callable[[dict], list]) -> Fraction:
    """Return the maximum over the simplex of a mixture of planes that lie above min_x D."""
    read_list(witnesses, lambda witness: require_keys(witness, f"weight {keys}"))
    weights = read_weights([witness["weight"] for witness in witnesses])
    return max(get_upper(compute_dot(weights, x)) for x in zip(*map(compute_plane, witnesses)))


def check_value(game: Any, claim: dict) -> str:
    """Check lower <= F* <= upper."""
    lower, upper = game.compute_bracket(claim)
    require(read_number(claim["lower"]) <= lower, "the lower bound is not established")
    require(read_number(claim["upper"]) >= upper, "the upper bound is not established")
    game.value, scope = Enclosure(lower, upper), ""
    if getattr(game, "task", "") in ("answers", "epsilon-best-arm"):
        numbers = ", ".join(map(str, game.contradictions))
        scope = f", where F* is that of the correct answer {numbers}, which the problem pins"
        if "answer" not in game.problem:
            scope = f", where F* is the largest over the correct answers ({numbers})"
            scope += f", and answer {claim['answer']:d} attains the lower bound"
    return f"{claim['lower']} <= F* <= {claim['upper']}{scope}."


CLAIMS: dict[str, Callable[[Any, dict], str]] = {"value": check_value}


def check_certificate(text: str) -> list[str]:
    """Return the statement of each claim in a JSON certificate, or raise an exception."""

    def read_object(pairs: list[tuple[str, Any]]) -> dict:
        require(len(dict(pairs)) == len(pairs), "an object has a duplicate key")
        return dict(pairs)

    def reject_float(token: str) -> None:
        require(False, f"{token} is not exact: write a number as a string")

    certificate = json.loads(
        text, object_pairs_hook=read_object, parse_float=reject_float, parse_constant=reject_float
    )
    require_keys(certificate, "format_version problem claims")
    require(repr(certificate["format_version"]) == str(FORMAT_VERSION), "unknown format_version")
    game, problem = (
        MODELS[certificate["problem"]["model"]](certificate["problem"]),
        json.dumps(certificate["problem"]),
    )
    statements = read_list(certificate["claims"], lambda claim: CLAIMS[claim["kind"]](game, claim))
    digest = hashlib.sha256(problem.encode()).hexdigest()
    return [
        f"Problem (SHA-256 {digest}): {problem:.2000}{'...' * (len(problem) > 2000)}",
        *statements,
    ]


def main() -> int:
    """Check the file named on the command line, and return the exit status."""
    try:
        require(len(sys.argv) == 2, "usage: python checker.py certificate.json")
        with open(sys.argv[1], encoding="utf-8") as file:
            problem, *statements = check_certificate(file.read())
    except Exception as error:  # Malformed content of any kind is a rejection.
        print(f"REJECTED: {error if type(error) is ValueError else ascii(error)}")
        return 1
    print(problem, *(f"Established: {statement}" for statement in statements), sep="\n")
    return 0
