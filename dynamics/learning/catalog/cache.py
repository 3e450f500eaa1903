"""The Python side of a `Catalog`: it creates the scenarios of each new answer."""

import math
from typing import TYPE_CHECKING

import numpy as np

from dynamics.arrays import Array, Indices
from dynamics.learning.answers import AnswerState, Delegate
from dynamics.learning.catalog import conditioning
from dynamics.learning.catalog.state import (
    Catalog,
    ScenarioSet,
    compute_likelihood_ratio,
    locate_answer,
)

if TYPE_CHECKING:
    from dynamics.learning.catalog.model import AnswerKey, CatalogModel

MAX_CACHED_ANSWERS = 64
# Relative to the largest value: the perturbation that breaks a tie.
TIE_PERTURBATION = 1e-9


class AnswerCache:
    """The owner of a `Catalog` and of its sets. `keys[answer.id]` is the key of `answer`."""

    def __init__(self, model: "CatalogModel", order: Indices, counts: Array) -> None:
        self.model, size = model, model.value_count
        self.sets: dict[AnswerKey, ScenarioSet] = {}
        self.keys: list[AnswerKey] = []
        self.contenders: list[AnswerKey] = []
        self.perturbation = TIE_PERTURBATION * np.sqrt(order + 1.0)
        self.catalog = Catalog(
            addresses=np.zeros(MAX_CACHED_ANSWERS, np.int64),
            structure=self._create_set(None),
            counts=counts,
            divergences=np.empty(model.n_arms),
            closest=np.empty(size),
            slopes=np.zeros(size),
            scales=np.ones(size),
        )
        self.callback = self._find_answer
        self.catalog.callback_id = id(self.callback)
        self.answer = AnswerState(
            order=np.zeros(model.max_answer_size, np.int64),
            size=0,
            high=np.zeros(0, np.int64),
            low=np.zeros(0, np.int64),
            is_top_k=False,
            values=np.empty(size),
            delegate=Delegate(
                state=self.catalog,
                update_answer=locate_answer,
                sample_alternative=conditioning.sample_alternative,
                compute_likelihood_ratio=compute_likelihood_ratio,
                estimate_log_error=conditioning.estimate_log_error,
            ),
        )
        vars(self.answer)["cache"] = self

    def _create_set(self, key: "AnswerKey | None") -> ScenarioSet:
        operations, scenario_count = self.model.create_scenario_fields(key)
        z, proposal_weights, play_counts = np.zeros((3, scenario_count))
        return ScenarioSet(
            **operations,
            answer_id=len(self.keys),
            order=np.array(key or (), np.int64),
            z=z,
            proposal_weights=proposal_weights,
            play_counts=play_counts,
        )

    def _find_answer(self) -> int:
        """Return the address of an answer of `answer.values`. If it has none, keep the last."""
        values = self.answer.values
        keys = self.model.find_answers(values) or self.model.find_answers(
            values + self.perturbation * (np.abs(values).max() or 1.0)
        )
        if not keys and self.catalog.current:
            return self.catalog.current
        # Before any answer has been found, that of an arbitrary valid instance will do.
        keys = keys or self.model.find_answers(self.perturbation / (2 * self.perturbation.max()))
        return self.load_set(keys[0] if keys else (0,)).address

    def load_set(self, key: "AnswerKey") -> ScenarioSet:
        """Return the scenarios of an answer. A full cache evicts its least used set."""
        if key not in self.sets:
            if len(self.sets) == MAX_CACHED_ANSWERS:
                del self.sets[min(self.sets, key=self._get_priority)]
            self.sets[key] = self._create_set(key)
            self.keys.append(key)
            self._write_addresses()
        return self.sets[key]

    def _get_priority(self, key: "AnswerKey") -> float:
        is_in_use = key in self.contenders or self.sets[key].address == self.catalog.current
        return math.inf if is_in_use else self.sets[key].use_count

    def set_contenders(self, keys: "list[AnswerKey]") -> None:
        """Prefer the first of `keys` wherever it is correct, and test all of them for a stop."""
        self.contenders = []
        for key in keys:
            self.load_set(key)
            self.contenders.append(key)
        self._write_addresses()

    def _write_addresses(self) -> None:
        keys = dict.fromkeys([*self.contenders, *self.sets])
        self.catalog.addresses[: len(keys)] = [self.sets[key].address for key in keys]
        self.catalog.size, self.catalog.contender_count = len(keys), len(self.contenders)


def get_cache(answer: AnswerState) -> AnswerCache:
    """Return the cache that created `answer`."""
    return vars(answer)["cache"]
