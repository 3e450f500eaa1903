"""The exact forms of each model, in a module named after `Game.model_name`.

A module defines a subclass of `ExactForms`, which states the contract, and assigns it to `FORMS`.
A model without a module has no closed form and no enclosure of F*.
"""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec

import sympy

from dynamics.errors import ProblemError
from dynamics.games.game import Game
from verification.exact.forms._contract import ExactForms, ExactModel
from verification.exact.primitives import NoClosedFormError, Symbols

__all__ = ["ExactForms", "ExactModel", "build_scenario_expressions", "create_exact_forms"]


def create_exact_forms(game: Game, symbolic: Iterable[str] = ()) -> ExactForms:
    """Return the exact forms of `game`, with the parameters in `symbolic` left as symbols."""
    module_name = f"{__name__}.{game.model_name}"
    if game.model_name and game.model_name.isidentifier() and find_spec(module_name):
        return import_module(module_name).FORMS(game, symbolic)
    return ExactForms(game, symbolic)


def build_scenario_expressions(
    game: Game, symbolic: Iterable[str] = ()
) -> tuple[Symbols, list[sympy.Expr]]:
    """Return the positive symbols p1 … pK, and each D in terms of them and of `symbolic`."""
    model = create_exact_forms(game, symbolic).build_model()
    try:
        if not model.D:
            raise NoClosedFormError("it depends on which inequalities are active")
    except NoClosedFormError as error:
        raise ProblemError(f"D of {game.name} has no single formula, because {error}.") from None
    return model.p, model.D
