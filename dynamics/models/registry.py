"""The registry of models, which selects the builder of a problem.

A problem is a mapping with the keys of a problem file. Its other keys are the parameters of the
builder that its keys `model` and `task` select. A model is imported only when it is selected.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.families import FAMILIES
from dynamics.games.game import Game
from dynamics.games.tasks import TASKS
from dynamics.inputs import find_choice, normalize_spelling, validate_choice

Builder = Callable[..., Game]
Problem = Mapping[str, Any]

COMMON_KEYS = ("model", "parameters", "start")
START_ARGUMENTS = ("p0", "mu0")
POLYHEDRAL_KEYS = ("answers", "answer_labels", "structure", "costs")


class BuilderRule(NamedTuple):
    """A builder, and the problems that it builds.

    A rule with a `condition` has precedence over one with a `task`, and that over one with neither.
    """

    builder: Builder | str
    """The function, or "module:function" to import it on first use."""
    models: Collection[str]
    """The values of the key `model` that it accepts."""
    task: str | None = None
    """The value of the key `task` that it requires, if any."""
    condition: Callable[[Problem], bool] | None = None
    """A further requirement on the problem, whose keys are in lower case."""
    text_keys: Collection[str] = ()
    """Keys whose strings are passed unchanged. Other strings are evaluated as numbers."""
    required_keys: Collection[str] = ()
    """Optional parameters of the builder that these problems must give."""
    excluded_keys: Collection[str] = ()
    """Optional parameters of the builder that these problems must not give."""
    question_builder: str | None = None
    """The "module:function" that builds a game from keys whose truth is a placeholder, if `builder`
    could refuse that placeholder."""

    def load_builder(self) -> Builder:
        """Return the builder, importing its module if necessary."""
        return _resolve_builder(self.builder)

    def list_keys(self) -> dict[str, bool]:
        """Return the builder's problem keys, each mapped to whether it is required."""
        return {
            name: parameter.default is parameter.empty or name in self.required_keys
            for name, parameter in _inspect_parameters(self.builder).items()
            if name not in START_ARGUMENTS and name not in self.excluded_keys
        }

    def validate_keys(self, problem: Problem) -> None:
        """Raise if `problem` lacks a required key, or has a key that the builder does not take."""
        subject, keys = f"The model {problem['model']!r}", self.list_keys()
        if "known_variances" in problem:
            subject += " with known_variances = false"
        if self.task:
            subject, keys = f"{subject} with the task {self.task!r}", {"task": True, **keys}
        for key in problem:
            if key not in keys and key not in COMMON_KEYS:
                expected = ", ".join(name for name in keys if name not in COMMON_KEYS)
                raise ProblemError(
                    f"{subject} does not take the key {key!r}; its keys are {expected}."
                )
        for key, is_required in keys.items():
            if is_required and key not in problem:
                raise ProblemError(f"{subject} needs the key {key!r}.")


def _needs_polyhedra(problem: Problem) -> bool:
    """Return whether no model with a closed form covers a bandit `problem`."""
    model, task = problem["model"], problem.get("task")
    if task == "epsilon-best-arm" and model not in ("gaussian", "linear"):
        return True
    return model == "logistic" or any(key in problem for key in POLYHEDRAL_KEYS)


# One entry for each directory of this package. Its key is the `model_name` of the model's game.
MODEL_REGISTRY: dict[str, list[BuilderRule]] = {
    "linear": [
        BuilderRule("dynamics:linear_bandit", ["linear"]),
        BuilderRule("dynamics:linear_bandit", ["linear"], "epsilon-best-arm"),
        BuilderRule(
            "dynamics.models.linear.builder:build_gaussian_epsilon_game",
            ["gaussian"],
            "epsilon-best-arm",
        ),
        BuilderRule(
            "dynamics:half_space_game",
            ["gaussian"],
            "half-spaces",
            required_keys=["means"],
            excluded_keys=["arms", "theta"],
        ),
        BuilderRule(
            "dynamics:half_space_game",
            ["linear"],
            "half-spaces",
            required_keys=["arms", "theta"],
            excluded_keys=["means"],
        ),
    ],
    "unstructured": [BuilderRule("dynamics:bandit", FAMILIES)],
    "pareto": [
        BuilderRule("dynamics.models.pareto.builder:build_pareto_game", ["gaussian"], "pareto")
    ],
    "unknown_variances": [
        BuilderRule(
            "dynamics.models.unknown_variances.builder:build_unknown_variance_game",
            ["gaussian"],
            condition=lambda problem: "known_variances" in problem,
            text_keys=["known_variances"],
        )
    ],
    "polyhedral": [
        BuilderRule(
            "dynamics.models.polyhedral.builder:build_statement_game",
            models,
            condition=_needs_polyhedra,
            text_keys=["answers", "structure"],
            required_keys=required_keys,
            excluded_keys=excluded_keys,
            question_builder="dynamics.models.polyhedral.question_game:build_question_game",
        )
        for models, required_keys, excluded_keys in (
            (FAMILIES, ["means"], ["arms", "theta", "targets", "target_labels"]),
            (["linear", "logistic"], ["arms", "theta"], ["means"]),
        )
    ],
    "matrix": [BuilderRule("dynamics:matrix_game", ["matrix"])],
    "formula": [BuilderRule("dynamics:formula_game", ["formula"], text_keys=["scenarios"])],
    "function": [],  # A problem file cannot hold a Python function.
}
_BUILT_IN_NAMES = frozenset(MODEL_REGISTRY)


def register_model(
    name: str, builder: Callable[..., Game], *, text_keys: Collection[str] = ()
) -> None:
    """Register a model, so that `build`, problem files and saved results can rebuild its games.

    The registration lasts for the current process. Registering a name again replaces its builder.

    Parameters
    ----------
    name : str
        The value of the problem key `model` that selects the builder.
    builder : callable
        A function that returns a `Game`. Its named parameters are the model's problem keys, and
        those without a default are required. It must also take `p0` and `mu0`, the default start.
    text_keys : collection of str, optional
        The keys whose values are text. A string under another key is evaluated as a number, except
        under `model`, `task` and keys that end in `labels`.

    Raises
    ------
    ProblemError
        If `name` belongs to a built-in model, or `builder` has an unsuitable signature.

    See Also
    --------
    Game : The contract that a model's game must satisfy.

    Examples
    --------
    >>> import fwsp
    >>> def build_diagonal_game(a, b=1, p0=None, mu0=None):
    ...     return fwsp.matrix_game([[a, 0], [0, b]], p0=p0, mu0=mu0)
    >>> fwsp.register_model("diagonal", build_diagonal_game)
    >>> fwsp.build({"model": "diagonal", "a": "1/2"}).D([0.5, 0.5]).tolist()
    [0.25, 0.5]
    """
    if not isinstance(name, str) or not name.strip():
        raise ProblemError(f"A model's name must be a non-empty string, not {name!r:.40}.")
    built_in = [value for key in _BUILT_IN_NAMES for r in MODEL_REGISTRY[key] for value in r.models]
    if find_choice(name, [*_BUILT_IN_NAMES, *built_in]):
        raise ProblemError(f"The name {name!r} belongs to a built-in model.")
    parameters = inspect.signature(builder).parameters if callable(builder) else {}
    if not all(argument in parameters for argument in START_ARGUMENTS) or any(
        parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        for parameter in parameters.values()
    ):
        raise ProblemError(
            f"The builder of {name!r} must be a function whose parameters can all be passed by "
            "name and include p0 and mu0."
        )
    text_keys = [text_keys] if isinstance(text_keys, str) else list(text_keys)
    MODEL_REGISTRY.pop(find_choice(name, MODEL_REGISTRY) or name, None)
    MODEL_REGISTRY[name] = [BuilderRule(builder, [name], text_keys=text_keys)]


def list_rules() -> list[BuilderRule]:
    """Return the rules of all registered models."""
    return [rule for rules in MODEL_REGISTRY.values() for rule in rules]


def list_model_values() -> list[str]:
    """Return the valid values of the problem key `model`."""
    return list(dict.fromkeys(model for rule in list_rules() for model in rule.models))


def omit_known_variances(problem: Problem) -> dict[str, Any]:
    """Return `problem` without `known_variances = true`, which every model assumes."""
    keys = [key for key in problem if normalize_spelling(str(key)) == "known_variances"]
    for key in keys:
        if problem[key] is not None and not isinstance(problem[key], (bool, np.bool_)):
            raise ProblemError(f"{key} must be true or false, not {problem[key]!r:.40}.")
    return {key: value for key, value in problem.items() if not (key in keys and value)}


def select_rule(problem: Problem) -> tuple[BuilderRule, dict[str, str]]:
    """Return the rule that builds `problem`, and its `model` and `task` in standard spelling."""
    rules, models = list_rules(), list_model_values()
    if "model" not in problem:
        raise ProblemError(f"The key 'model' is missing: choose from {', '.join(models)}.")
    model, task = validate_choice("model", problem["model"], models), None
    if "known_variances" in problem and model != "gaussian":
        raise ProblemError(f"known_variances = false needs the model 'gaussian', not {model!r}.")
    candidates = [rule for rule in rules if model in rule.models]
    is_external = model in MODEL_REGISTRY.keys() - _BUILT_IN_NAMES  # It may define other tasks.
    if "task" in problem and not is_external:
        tasks = [*TASKS, *(rule.task for rule in rules if rule.task)]
        task = validate_choice("task", problem["task"], tasks)
    selectors = {"model": model} | ({"task": task} if task else {})
    for rule in candidates:
        if (
            rule.condition
            and rule.task in (None, task)
            and rule.condition({**problem, **selectors})
        ):
            return rule, selectors
    # A task that has rules is limited to their models.
    task_rules = [rule for rule in rules if task and rule.task == task and not rule.condition]
    for rule in task_rules or [rule for rule in candidates if not (rule.task or rule.condition)]:
        if model in rule.models:
            return rule, selectors
    expected = sorted({repr(value) for rule in task_rules for value in rule.models})
    raise ProblemError(f"The task {task!r} needs the model {' or '.join(expected)}, not {model!r}.")


def delegate_building(caller: Builder, arguments: Problem) -> Game | None:
    """Build with the builder that `arguments` select, unless that is the public builder `caller`.

    Return None if `caller` is to build the game. An argument that is None counts as absent.
    """
    start = {name: arguments[name] for name in START_ARGUMENTS}
    problem = {k: value for k, value in arguments.items() if value is not None and k not in start}
    problem = omit_known_variances(problem)
    rule, selectors = select_rule(problem)
    if (builder := rule.load_builder()) is caller:
        return None
    problem |= selectors
    rule.validate_keys(problem)
    keys = rule.list_keys()
    return builder(**{key: problem[key] for key in problem if key in keys}, **start)


@cache
def _resolve_builder(builder: Builder | str) -> Builder:
    return resolve_name(builder) if isinstance(builder, str) else builder


@cache
def _inspect_parameters(builder: Builder | str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(_resolve_builder(builder)).parameters
