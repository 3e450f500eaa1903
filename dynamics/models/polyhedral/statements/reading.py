"""The validation of problem keys, and the `Question` and exact numbers that they define."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.building import get_labels, validate_variances
from dynamics.games.families import FAMILIES
from dynamics.games.frames import index_by_labels, validate_same_order
from dynamics.games.game import get_label
from dynamics.games.tasks import TASKS
from dynamics.games.typed_numbers import ParsedFloat, export_typed, read_cell_rational, read_cells
from dynamics.inputs import validate_array, validate_choice
from dynamics.models.polyhedral.statements.claims import (
    AnswerSet,
    concatenate_answers,
    list_answers,
)
from dynamics.models.polyhedral.statements.logic import negate_statement
from dynamics.models.polyhedral.statements.parser import (
    Vocabulary,
    parse_answer,
    parse_statement,
    shorten_label,
)
from dynamics.models.polyhedral.statements.question import Question
from dynamics.models.polyhedral.statements.space import IRRATIONAL_DIGITS, InstanceSpace
from dynamics.models.polyhedral.statements.tasks import (
    list_half_space_answers,
    list_pareto_answers,
    list_task_answers,
)
from dynamics.problems.parameters import Parameters

MAX_VARIABLES = 2_000
TASK_KEYS = {name: task.keys for name, task in TASKS.items()} | {
    "pareto": (),
    "half-spaces": ("normals", "offsets"),
}
COMPARISON_KEYS = tuple(key for task in TASKS.values() for key in task.keys)
TEXT_KEYS = ("model", "task", "answers", "structure", "parameters", "start")
Result = TypeVar("Result")


def read_question(problem: Mapping[str, Any]) -> Question:
    """Return the question of a game's `problem`. Any valid means or θ may stand for the truth."""
    return read_problem(problem).question


def read_problem(problem: Mapping[str, Any]) -> "ProblemReader":
    """Return the reader of a game's `problem`, whose numbers may be expressions."""
    parameters = Parameters(problem.get("parameters", {}))
    keys = {
        key: value
        if key in TEXT_KEYS or key.endswith("labels") or isinstance(value, bool)
        else parameters.evaluate(key, value)
        for key, value in problem.items()
    }
    return ProblemReader(keys)


class ProblemReader:
    """The `question`, `variances` and `costs` of problem keys, and the `problem` to record."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.keys = {
            key: index_by_labels(value) for key, value in keys.items() if value is not None
        }
        self.problem, self.is_exact = dict(self.keys), True
        self.model = self.keys["model"]
        self.space = self._read_means() if self.model in FAMILIES else self._read_features()
        if self.space.origin.size > MAX_VARIABLES:
            raise ProblemError(
                f"There are {self.space.origin.size:,} unknowns, and the limit for statements "
                f"is {MAX_VARIABLES:,}."
            )
        self.arm_labels = [get_label(self.labels, arm) for arm in range(self.space.arm_count)]
        self.variances, self.costs = self._read_variances(), self._read_costs()
        parameters = Parameters(self.keys.get("parameters", {}))
        self.vocabulary = Vocabulary(self.space, parameters, self.arm_labels)
        structure = self._parse_entries("structure", parse_statement)
        answers = self._read_answers() if "answers" in self.keys else self._read_task()
        self.question = Question(self.space, structure, answers)

    def read_exact(self, key: str, ndim: int) -> Array:
        """Return the value of `key` as Fractions, and record it in `problem`."""
        table = self.keys[key]
        values = validate_array(key, table, ndim)
        if ndim:
            self.problem[key] = export_typed(table, values)
        cells = read_cells(table, values).ravel().tolist()
        return np.array([self._read_cell(cell) for cell in cells]).reshape(values.shape)

    def _read_cell(self, cell: Any) -> Fraction:
        if (value := read_cell_rational(cell)) is not None:
            return value
        if isinstance(cell, ParsedFloat) and not isinstance(cell.source, str):
            self.is_exact = False
            return Fraction(str(cell.source.evalf(IRRATIONAL_DIGITS)))
        return Fraction(repr(float(cell)))

    def _read_means(self) -> InstanceSpace:
        table, family = self.keys["means"], FAMILIES[self.model]
        self.labels = get_labels(self.keys.get("labels"), table)
        cells = np.array(table, dtype=object)
        has_outputs = cells.ndim == 2 and (cells.shape[1] > 1 or self.keys.get("task") == "pareto")
        is_row = cells.ndim == 2 and len(cells) == 1 and "answers" not in self.keys
        means = self.read_exact("means", 2 if has_outputs and not is_row else 1)
        axis = "columns" if means.ndim == 2 else "index"
        validate_same_order(means=(table, axis), variances=(self.keys.get("variances"), "index"))
        validate_same_order(means=(table, "index"), costs=(self.keys.get("costs"), "index"))
        self._validate_label_count(len(means))
        if not (is_valid := family.is_valid_mean(means.astype(float))).all():
            index = tuple(np.argwhere(~is_valid)[0])
            raise ProblemError(
                f"The mean of {get_label(self.labels, index[0])} is {float(means[index]):g}, "
                f"but {family.name} means must be {family.range_description}."
            )
        return InstanceSpace(self.model, means, None, len(means))

    def _read_features(self) -> InstanceSpace:
        get = self.keys.get
        validate_same_order(**{key: (get(key), "index") for key in ("arms", "variances", "costs")})
        tables = {key: (get(key), "columns") for key in ("arms", "targets", "normals")}
        validate_same_order(theta=(get("theta"), "index"), **tables)
        self.labels = get_labels(get("labels"), get("arms"))
        theta = self.read_exact("theta", 1)
        features = [
            self._read_vectors(key, len(theta)) for key in ("arms", "targets") if key in self.keys
        ]
        self._validate_label_count(len(features[0]))
        if "target_labels" in self.keys and "targets" not in self.keys:
            raise ProblemError("There are target_labels, but no targets.")
        return InstanceSpace(self.model, theta, np.vstack(features), len(features[0]))

    def _read_vectors(self, key: str, width: int) -> Array:
        table = self.read_exact(key, 2)
        if table.shape[1] != width:
            name = "theta" if "theta" in self.keys else "means"
            raise ProblemError(
                f"{key} has {table.shape[1]} columns, but {name} has {width} entries."
            )
        return table

    def _validate_label_count(self, arm_count: int) -> None:
        if self.labels is not None and len(self.labels) != arm_count:
            raise ProblemError(f"There are {len(self.labels)} labels for {arm_count} arms.")

    def _read_variances(self) -> Array:
        """Return a variance for each arm and output. With outputs, a list has one for each."""
        has_outputs = self.space.origin.ndim == 2
        shape = self.space.origin.shape if has_outputs else (self.space.arm_count, 1)
        if "variances" not in self.keys:
            return np.full(shape, Fraction(1))
        if self.model not in ("gaussian", "linear"):
            raise ProblemError(
                f"The model {self.model!r} takes no variances: its means determine them."
            )
        given = self.keys["variances"]
        ndim = np.array(given, dtype=object).ndim
        if has_outputs and ndim == 2:
            variances = self.read_exact("variances", 2)
            if variances.shape != shape or variances.min() <= 0:
                raise ProblemError("A table of variances must be positive, in the shape of means.")
            return variances
        validate_variances(given, shape[has_outputs], "output" if has_outputs else "arm")
        variances = self.read_exact("variances", min(ndim, 1))
        return np.broadcast_to(variances.reshape((1, -1) if has_outputs else (-1, 1)), shape).copy()

    def _read_costs(self) -> Array:
        arm_count = self.space.arm_count
        if "costs" not in self.keys:
            return np.full(arm_count, Fraction(1))
        costs = self.read_exact("costs", 1)
        if len(costs) != arm_count:
            raise ProblemError(f"costs has {len(costs)} entries, but there are {arm_count} arms.")
        if costs.min() <= 0:
            raise ProblemError(
                f"The cost of {self.arm_labels[costs.argmin()]} is {float(costs.min()):g}, "
                "but must be positive."
            )
        return costs

    def _parse_entries(self, key: str, parse: Callable[[str, Vocabulary], Result]) -> list[Result]:
        texts = self.keys.get(key, [])
        texts = (
            list(texts) if np.iterable(texts) and not isinstance(texts, str | Mapping) else [texts]
        )
        if key in self.keys:
            self.problem[key] = [str(text) for text in texts]
        results = []
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str):
                raise ProblemError(
                    f'{key} must be a list of statements such as "m1 > m2", but has {text!r:.40}.'
                )
            try:
                results.append(parse(text, self.vocabulary))
            except ProblemError as error:
                raise ProblemError(f"{key}, entry {number}: {error}") from None
        return results

    def _read_labels(self, key: str, defaults: Sequence[str], table: Any = None) -> Sequence[str]:
        noun = key.removesuffix("_labels")
        if (labels := get_labels(self.keys.get(key), table, noun)) is None:
            return defaults
        if len(labels) != len(defaults):
            raise ProblemError(f"There are {len(labels)} {key} for {len(defaults)} {noun}s.")
        self.problem[key] = labels
        return labels

    def _read_answers(self) -> AnswerSet:
        task_keys = ("task", *COMPARISON_KEYS, "normals", "offsets", "scenario_labels", "targets")
        if extra := [key for key in task_keys if key in self.keys]:
            raise ProblemError(
                f"answers takes the place of a task, so remove the key {extra[0]!r}."
            )
        entries = self._parse_entries("answers", parse_answer)
        sets = [
            entry
            if isinstance(entry, AnswerSet)
            else list_answers([negate_statement(entry)], [shorten_label(text)])
            for entry, text in zip(entries, self.problem["answers"])
        ]
        if not sets:
            raise ProblemError("answers is empty: give one statement for each possible answer.")
        if not all(answers.numbered for answers in sets):
            if len(sets) > 1 or "answer_labels" in self.keys:
                raise ProblemError(
                    "ranking must be the only entry of answers, with no answer_labels."
                )
            return sets[0]
        defaults = [claim.label for answers in sets for claim in answers.numbered]
        return concatenate_answers(sets, self._read_labels("answer_labels", defaults))

    def _read_task(self) -> AnswerSet:
        if "answer_labels" in self.keys:
            raise ProblemError("There are answer_labels, but no answers.")
        task = validate_choice("task", self.keys.get("task", "best-arm"), TASK_KEYS)
        self.problem["task"], origin = task, self.space.origin
        optional = {"half-spaces": "scenario_labels", "pareto": ""}.get(task, "targets")
        for key in (*COMPARISON_KEYS, "normals", "offsets", "scenario_labels", "targets"):
            if (key in self.keys) != (key in TASK_KEYS[task]) and key != optional:
                verb = "does not take" if key in self.keys else "needs"
                raise ProblemError(f"The task {task!r} {verb} the key {key!r}.")
        if (origin.ndim == 2) != (task == "pareto"):
            expected = "a table" if task == "pareto" else "a list; a table needs the key answers"
            raise ProblemError(f"For the task {task!r}, means must be {expected}.")
        if task == "pareto":
            return list_pareto_answers(origin.shape[1], self.arm_labels)
        if task == "half-spaces":
            normals, offsets = (
                self._read_vectors("normals", origin.size),
                self.read_exact("offsets", 1),
            )
            if len(offsets) != len(normals):
                raise ProblemError(
                    f"offsets has {len(offsets)} entries, but normals has {len(normals)} rows."
                )
            defaults = [get_label(None, index, "scenario") for index in range(len(normals))]
            labels = self._read_labels("scenario_labels", defaults, self.keys["normals"])
            return list_half_space_answers(normals, offsets, labels)
        variables, labels, noun = self.space.item_variables, self.arm_labels, "arm"
        if "targets" in self.keys:
            defaults = [get_label(None, index, noun := "target") for index in range(len(variables))]
            labels = self._read_labels("target_labels", defaults, self.keys["targets"])
        levels = [
            self.read_exact(key, 0).item() for key in ("threshold", "epsilon") if key in self.keys
        ]
        settings = {key: self.keys.get(key) for key in COMPARISON_KEYS}
        return list_task_answers(task, settings, sum(levels, Fraction(0)), variables, labels, noun)
