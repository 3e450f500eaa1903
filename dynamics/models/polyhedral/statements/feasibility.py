"""An exact test of whether linear inequalities, some of them strict, have a solution.

It is the dual simplex method with Bland's rule, in integers. A strict inequality a·z < b stands for
a·z ≤ b − δ with an infinitesimal δ > 0. Only the rows of the variables are stored, and only the
inequalities of a variable that moved are tested again, so sparse systems are cheap.
"""

import copy
import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, Self

from dynamics.errors import ProblemError

# One operation is one entry of a row, of up to `WORD_BITS` bits.
MAX_OPERATIONS = 20_000_000
WORD_BITS = 256
CALL_OPERATIONS = 40
# A row's other columns are the variables 0 … n − 1, and n + i for the slack of inequality i.
CONSTANT_COLUMN, DELTA_COLUMN = -1, -2


class LinearInequality(NamedTuple):
    """Σ coefficient·z[variable] ≤ bound, or <, in coprime integers with the variables in order."""

    terms: tuple[tuple[int, int], ...]
    bound: int
    is_strict: bool

    def reverse_direction(self, is_strict: bool) -> "LinearInequality":
        """Return the inequality of the opposite side of the same hyperplane."""
        return LinearInequality(tuple((v, -c) for v, c in self.terms), -self.bound, is_strict)


def create_inequality(
    terms: Mapping[int, Fraction], bound: Fraction, is_strict: bool = False
) -> LinearInequality:
    """Return the canonical form of an inequality with rational coefficients."""
    scale = math.lcm(bound.denominator, *(value.denominator for value in terms.values()))
    integers = [(v, c.numerator * (scale // c.denominator)) for v, c in sorted(terms.items()) if c]
    limit = bound.numerator * (scale // bound.denominator)
    divisor = math.gcd(limit, *(c for _, c in integers)) or 1
    return LinearInequality(
        tuple((v, c // divisor) for v, c in integers), limit // divisor, is_strict
    )


class ExpansionLimitError(ProblemError):
    """An expansion exceeded one of its limits."""


class OperationCounter:
    """The work of one expansion. It is counted and not timed, so that results are reproducible."""

    def __init__(self) -> None:
        self.count = 0

    def add_operations(self, count: int) -> None:
        """Add `count`, and raise beyond `MAX_OPERATIONS`."""
        self.count += count
        if self.count > MAX_OPERATIONS:
            raise ExpansionLimitError(
                f"The statements expand past the limit of {MAX_OPERATIONS:,} exact operations: "
                "use fewer arms, or fewer of or, min, max and abs."
            )


class FeasibleSystem:
    """Inequalities with one of their solutions. `add_inequalities` leaves the system unchanged.

    The search starts at `origin`, and prefers to move the variables with a low `move_costs`.
    """

    def __init__(
        self, origin: Sequence[Fraction], move_costs: Sequence[int], counter: OperationCounter
    ) -> None:
        self.move_costs, self.counter = move_costs, counter
        self.inequalities: list[LinearInequality] = []
        self.incidence: list[tuple[int, ...]] = [()] * len(origin)
        self.rows = [{v: z.denominator, CONSTANT_COLUMN: z.numerator} for v, z in enumerate(origin)]
        self.denominators = [z.denominator for z in origin]
        self.moved_variables: list[int] = []

    def add_inequalities(self, inequalities: Iterable[LinearInequality]) -> Self | None:
        """Return the system with `inequalities` added, or None if that has no solution."""
        system = copy.copy(self)
        system.inequalities = [*self.inequalities, *inequalities]
        system.incidence, system.rows = self.incidence.copy(), self.rows.copy()
        system.denominators = self.denominators.copy()
        system.moved_variables = self.moved_variables.copy()
        pending = list(range(len(self.inequalities), len(system.inequalities)))
        self.counter.add_operations(3 * CALL_OPERATIONS + len(system.inequalities) // 8)
        for index in pending:
            for variable, _ in system.inequalities[index].terms:
                system.incidence[variable] += (index,)
        return system if system._restore_feasibility(pending) else None

    def implies_closure(self, inequality: LinearInequality) -> bool:
        """Return whether every solution satisfies the non-strict form of `inequality`."""
        violation = inequality.reverse_direction(is_strict=True)
        return self.is_violated(violation) and self.add_inequalities([violation]) is None

    def is_violated(self, inequality: LinearInequality) -> bool:
        """Return whether the stored solution violates `inequality`."""
        terms, bound, is_strict = inequality
        rows, denominators = self.rows, self.denominators
        scale = math.lcm(*[denominators[variable] for variable, _ in terms])
        self.counter.count += 4 + 2 * len(terms)
        for column, slack in (CONSTANT_COLUMN, bound * scale), (DELTA_COLUMN, -is_strict * scale):
            for variable, coefficient in terms:
                weight = coefficient * (scale // denominators[variable])
                slack -= weight * rows[variable].get(column, 0)
            if slack:
                return slack < 0
        return False

    def _restore_feasibility(self, pending: list[int]) -> bool:
        """Pivot until no inequality is violated. The heap `pending` holds all that may be."""
        variable_count, queued = len(self.rows), set(pending)
        while pending:
            queued.remove(index := heapq.heappop(pending))
            if not self.is_violated(self.inequalities[index]):
                continue
            slack = self._express_slack(index)
            if free := [column for column in slack if 0 <= column < variable_count]:
                column = min(free, key=self.move_costs.__getitem__)
                self.moved_variables.append(column)
            elif helpful := [c for c, value in slack.items() if c >= 0 and value > 0]:
                column = min(helpful)
            else:
                return False
            for variable in self.moved_variables:
                if column in self.rows[variable]:
                    self._eliminate_column(variable, column, slack)
                    for other in self.incidence[variable]:
                        if other not in queued and other != index:
                            queued.add(other)
                            heapq.heappush(pending, other)
        return True

    def _express_slack(self, index: int) -> dict[int, int]:
        """Return the equation 0 = Σ value·column that defines the slack of inequality `index`."""
        inequality = self.inequalities[index]
        scale = math.lcm(*[self.denominators[variable] for variable, _ in inequality.terms])
        slack = {
            CONSTANT_COLUMN: inequality.bound * scale,
            DELTA_COLUMN: -inequality.is_strict * scale,
            len(self.rows) + index: -scale,
        }
        for variable, coefficient in inequality.terms:
            weight = coefficient * (scale // self.denominators[variable])
            for column, value in self.rows[variable].items():
                slack[column] = slack.get(column, 0) - weight * value
        self.counter.add_operations(CALL_OPERATIONS + len(slack))
        return {column: value for column, value in slack.items() if value}

    def _eliminate_column(self, variable: int, column: int, slack: dict[int, int]) -> None:
        """Eliminate `column` from the row of `variable`, with the equation `slack`."""
        pivot, factor = slack[column], self.rows[variable][column]
        if pivot < 0:
            pivot, factor = -pivot, -factor
        row = {key: pivot * value for key, value in self.rows[variable].items()}
        for key, value in slack.items():
            row[key] = row.get(key, 0) - factor * value
        denominator = self.denominators[variable] * pivot
        divisor = math.gcd(denominator, *row.values())
        self.rows[variable] = {key: value // divisor for key, value in row.items() if value}
        self.denominators[variable] = denominator // divisor
        word_count = 1 + denominator.bit_length() // WORD_BITS
        self.counter.add_operations(CALL_OPERATIONS // 2 + len(row) * word_count)
