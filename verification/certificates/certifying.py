"""`certify_game`, and the certificate that it returns."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

from dynamics.equilibrium import solve
from dynamics.errors import ProblemError
from dynamics.games.answers import pin_answer
from dynamics.games.game import Game, validate_game
from dynamics.results import FrameData, Result
from dynamics.saved_format import register_saved_type
from dynamics.storage import write_outputs
from verification.certificates import claims
from verification.certificates.assembly import assemble_checker
from verification.certificates.checker.claims import CLAIMS, FORMAT_VERSION, MODELS
from verification.certificates.problem import export_problem
from verification.verdicts import Check, Verdict


@register_saved_type("certificate", "game problem claims statements uncertified")
@dataclass(repr=False, eq=False)
class Certificate(Result):
    """Claims about a game, with proofs that a standalone program can check.

    Attributes
    ----------
    game : Game
        The game that was certified.
    problem : dict
        The keys that define the game, in exact numbers.
    claims : list of dict
        The claims and their proofs, as in certificate.json.
    statements : list of str
        What the checker establishes for each claim.
    uncertified : list of str
        What could not be certified, with the reason.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.certify_game(fwsp.load("three-arm")).statements
    ['2/9 <= F* <= 2/9.']
    """

    exported = ("verdict", "statements", "uncertified", "problem", "claims")

    game: Game
    problem: dict[str, Any] = field(default_factory=dict)
    claims: list[dict[str, Any]] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    uncertified: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """Either "proved" or "inconclusive". A nonconcave game is "proved" with no bracket."""
        kinds = {claim["kind"] for claim in self.claims}
        return "proved" if len(self.uncertified) == ("nonconcavity" in kinds) else "inconclusive"

    def _build_frame_data(self) -> FrameData:
        """Return one row for each statement established, and for each one not certified."""
        return {
            "statement": self.statements + self.uncertified,
            "certified": [True] * len(self.statements) + [False] * len(self.uncertified),
        }

    def summary(self) -> str:
        """Return one line for each statement established, and for each one not certified."""
        lines = [f"Established: {statement}" for statement in self.statements]
        return "\n".join(lines + [f"Not certified: {reason}" for reason in self.uncertified])

    def write(self, output_directory: str | PathLike[str]) -> list[Path]:
        """Write certificate.json, and the checker.py that checks it.

        Parameters
        ----------
        output_directory : str or os.PathLike
            The directory, which is created if it is missing.

        Returns
        -------
        list of pathlib.Path
            The two files.

        Raises
        ------
        ProblemError
            If there is no claim, or a file exists that fwsp did not write.

        Examples
        --------
        >>> import fwsp, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     [file.name for file in fwsp.certify_game(fwsp.bandit([1, 0])).write(directory)]
        ['certificate.json', 'checker.py']
        """
        if not self.claims:
            raise ProblemError(f"There is no claim to write. {self.summary()}")
        content = {"format_version": FORMAT_VERSION, "problem": self.problem, "claims": self.claims}
        texts = {
            Path(output_directory, "certificate.json"): json.dumps(content, indent=1) + "\n",
            Path(output_directory, "checker.py"): assemble_checker(content),
        }
        write_outputs({file: text.encode() for file, text in texts.items()})
        return list(texts)


def certify_game(game: Game, *, conjecture: Check | Mapping[str, Any] | None = None) -> Certificate:
    """Prove claims about a game, in a form that can be checked without fwsp.

    The claims are a bracket on F* of relative width at most 1e-9; for a formula game, concavity or
    a counterexample to it; and a counterexample to `conjecture`. The checker has accepted each.

    Parameters
    ----------
    game : Game
        A game of a built-in model.
    conjecture : Check or mapping, optional
        A result of `check_conjecture` that refutes a conjecture on `game`, or its witness.

    Returns
    -------
    Certificate
        The claims, and the reason for each statement that could not be certified.

    Raises
    ------
    ProblemError
        If `game` is not a game, or `conjecture` has no witness.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.certify_game(fwsp.formula_game(["p1*p2/(p1 + p2)"], 2))
    Established: Each D is defined and concave inside the simplex.
    Established: 1/4 <= F* <= 1/4.
    """
    validate_game(game)
    witness = conjecture.witness if isinstance(conjecture, Check) else conjecture
    if conjecture is not None and not (witness and witness.keys() >= {"conjecture", "p", "mu"}):
        raise ProblemError(
            "conjecture must be a refuted result of check_conjecture, or its witness."
        )
    if witness:  # The flow of a counterexample is that of one correct answer.
        game = replace(game, problem=pin_answer(game))
    certificate = Certificate(game)
    try:
        certificate.problem = export_problem(game)
        model = MODELS[certificate.problem["model"]](certificate.problem)
    except (ValueError, ArithmeticError) as error:
        certificate.uncertified.append(f"any claim, because {error}.")
        return certificate

    def add_claim(subject: str, create_claim: Callable[..., dict], *arguments: Any) -> None:
        try:
            claim = create_claim(game, model, *arguments)
            certificate.statements.append(CLAIMS[claim["kind"]](model, claim))
            certificate.claims.append(claim)
        except (ValueError, ArithmeticError) as error:
            certificate.uncertified.append(f"{subject}, because {str(error).rstrip('.')}.")

    if not model.is_concave:
        add_claim("concavity", claims.create_curvature_claim)
    if model.is_concave:
        add_claim("a bracket on F*", lambda *_: claims.create_value_claim(solve(game), model))
    else:
        certificate.uncertified.append("a bracket on F*, because its upper bound needs concavity.")
    for claim in certificate.claims:
        if (
            claim["kind"] == "value"
            and (width := claims.compute_relative_width(claim)) > claims.MAX_RELATIVE_WIDTH
        ):
            certificate.uncertified.append(
                f"a relative width of {claims.MAX_RELATIVE_WIDTH:g}, because the floating-point "
                f"solution is too inaccurate: the width is {width:.1e}."
            )
    if witness:
        add_claim("the counterexample", claims.create_counterexample_claim, witness)
    return certificate


def compute_certified_bracket(game: Game) -> tuple[Fraction, Fraction]:
    """Return bounds on F* that the checker accepts, or raise `ProblemError` with the cause."""
    certificate = certify_game(replace(game, problem=pin_answer(game)))
    for claim in certificate.claims:
        if claim["kind"] == "value":
            return Fraction(claim["lower"]), Fraction(claim["upper"])
    raise ProblemError(f"Cannot certify {certificate.uncertified[0]}")
