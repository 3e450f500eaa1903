"""Construction of a game from the keys of a problem."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any

from dynamics.errors import ProblemError
from dynamics.games.building import IS_RESTORING
from dynamics.games.game import CertifiedAnswer, Game
from dynamics.models.registry import select_rule
from dynamics.problems.keys import normalize_problem
from dynamics.problems.parameters import Parameters


def build(
    problem: Mapping[str, object], parameters: Mapping[str, float | Real | str] | None = None
) -> Game:
    """Build the game that the keys of a problem file describe.

    Parameters
    ----------
    problem : mapping
        The keys and values of a problem file, with its tables inline. `model` is required. Any
        number may be a quoted expression in the names under the key `parameters`.
    parameters : mapping of str to number or str, optional
        New values for some of the problem's parameters.

    Returns
    -------
    Game
        The game. Its `problem` keeps quoted expressions as written, so it can be built again.

    Raises
    ------
    ProblemError
        If a key is unknown or missing, or a value is invalid.

    Examples
    --------
    >>> import fwsp
    >>> problem = {"model": "gaussian", "means": ["gap", 0], "parameters": {"gap": 1}}
    >>> fwsp.build(problem, {"gap": 2}).D([0.5, 0.5]).tolist()
    [0.5]
    """
    keys = normalize_problem(problem)
    rule = select_rule(keys)[0]
    rule.validate_keys(keys)
    named, accepted = Parameters(keys.get("parameters", {}), parameters), rule.list_keys()
    if "variances" not in keys and "variances" in accepted.keys() & map(str.lower, named.written):
        raise ProblemError("variances is read as a parameter: move it above [parameters].")
    arguments = {key: keys[key] for key in accepted if key in keys and key != "parameters"}
    expressions = {}  # The values as written, wherever the builder receives evaluated ones.
    for key, value in arguments.items():
        if key.endswith("labels"):
            if not isinstance(value, (list, tuple)):
                raise ProblemError(f"{key} must be a list of names, not {value!r:.40}.")
        elif key not in ("model", "task", *rule.text_keys):
            arguments[key] = named.evaluate(key, value)
            if arguments[key] is not value:
                expressions[key] = value
    for key, point in keys.get("start", {}).items():
        arguments[f"{key}0"] = named.evaluate(f"The start {key}", point)
        if arguments[f"{key}0"] is not point:
            expressions["start"] = keys["start"]
    if named.written:
        expressions["parameters"] = named.written
        if "parameters" in accepted:
            arguments["parameters"] = named.written
    game = rule.load_builder()(**arguments)
    if "model" not in game.problem:  # An external builder need not record its problem.
        return replace(game, problem=deepcopy({**keys, **expressions}))
    if not expressions or game.problem["model"] != keys["model"]:  # It called another builder.
        return game
    return replace(game, problem={**game.problem, **expressions}).apply_residuals()


def rebuild_game(problem: Mapping[str, Any], answer: Mapping[str, Any] | None) -> Game:
    """Rebuild the game of a saved result from its problem and its `CertifiedAnswer` fields."""
    token = IS_RESTORING.set(True)
    try:
        if answer is None:
            return build(problem)
        game = build({**problem, "answer": answer["number"]})
        return replace(game, problem=problem, answer=CertifiedAnswer(**answer))
    finally:
        IS_RESTORING.reset(token)
