"""Encoding a game as its problem, or as its metadata if it was made from a Python function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dynamics._jit import Struct
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.problems.building import rebuild_game

STUB_FIELDS = ("n_arms", "n_scenarios", "labels", "p0", "mu0")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GameStub(Game):
    """The sizes and labels of a game whose function could not be saved."""

    def create_state(self) -> Struct:
        """Raise ProblemError, since the scores cannot be evaluated."""
        raise ProblemError(
            "This game was made from a Python function, which a saved result does not hold: "
            "set result.game to the original to compute more."
        )


def encode_game(game: Game) -> dict[str, Any]:
    """Return the saved fields of `game`."""
    if "model" in game.problem:
        answer = {"answer": game.answer._asdict()} if game.answer else {}
        return {"name": game.name, "problem": game.problem, **answer}
    return {
        "name": game.name,
        "score_floor": game.cancellation_scale,
        **{name: getattr(game, name) for name in STUB_FIELDS},
    }


def decode_game(
    name: str,
    problem: Mapping[str, Any] | None = None,
    answer: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Game:
    """Return the game with these saved fields."""
    if problem is None:
        # Release 0.1.0 also recorded `concave` and `homogeneous`, which are now derived.
        return GameStub(
            name=name,
            cancellation_scale=fields["score_floor"],
            **{key: fields[key] for key in STUB_FIELDS},
        )
    return replace(rebuild_game(problem, answer), name=name)
