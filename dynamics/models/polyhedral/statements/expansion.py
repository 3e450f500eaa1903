"""The expansion of a statement into polyhedra whose union has the same closure."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.models.polyhedral.statements.feasibility import (
    CALL_OPERATIONS,
    CONSTANT_COLUMN,
    DELTA_COLUMN,
    ExpansionLimitError,
    FeasibleSystem,
    LinearInequality,
    OperationCounter,
)
from dynamics.models.polyhedral.statements.logic import (
    Junction,
    Relation,
    Statement,
    add_expressions,
    scale_expression,
)
from dynamics.models.polyhedral.statements.space import InstanceSpace

MAX_POLYHEDRA = 10_000
MAX_COMBINATIONS = 10**15
# Relative sizes of δ and of a clear violation, in the floating-point screening of containment.
SCREENING_DELTA, SCREENING_TOLERANCE = 1e-7, 1e-11
# The number of array entries that cost as much as one exact operation.
ARRAY_SPEEDUP = 500


class Conjunct(NamedTuple):
    """All of `inequalities`, and one option from each of `choices`."""

    inequalities: tuple[LinearInequality, ...] = ()
    choices: tuple[tuple["Conjunct", ...], ...] = ()
    descriptions: tuple[str | Relation, ...] = ()
    """The parts of a label. A relation is formatted only if its polyhedron is kept."""
    combination_count: int = 1


class Expansion(NamedTuple):
    """Polyhedron x is `shared` together with `polyhedra[x].inequalities`."""

    shared: tuple[LinearInequality, ...]
    polyhedra: list[Conjunct]


class StatementLinearizer:
    """Replaces min, max and abs by `and` and `or`, and each relation by an inequality in z."""

    def __init__(self, space: InstanceSpace) -> None:
        self.space, self.counter = space, OperationCounter()
        self._cache: dict[int, tuple[Statement, Conjunct]] = {}

    def linearize_statement(self, statement: Statement) -> Conjunct:
        """Return `statement` as a `Conjunct`."""
        if id(statement) not in self._cache:  # The entry keeps the statement, and so its id, alive.
            if isinstance(statement, Relation):
                result = self._linearize_relation(statement)
            else:
                self.counter.add_operations(len(statement.parts))
                parts = [self.linearize_statement(part) for part in statement.parts]
                result = _join_all(parts) if statement.is_conjunction else _join_any(parts)
            if statement.label:
                result = result._replace(descriptions=(statement.label,))
            self._cache[id(statement)] = statement, result
        return self._cache[id(statement)][1]

    def _linearize_relation(self, relation: Relation) -> Conjunct:
        expression = relation.expression
        self.counter.add_operations(CALL_OPERATIONS * (4 + len(expression.terms)))
        if not (extrema := expression.extrema):
            inequality = self.space.convert_relation(relation)
            if inequality.terms:
                return Conjunct((inequality,), (), (relation,))
            return Conjunct() if inequality.bound >= inequality.is_strict else _join_any([])
        # A minimum gives an `or`. Taking it first, and nested ones next, gives fewer polyhedra.
        index = max(
            range(len(extrema)),
            key=lambda k: (
                not extrema[k].is_convex,
                extrema[k].piece_count > len(extrema[k].arguments),
            ),
        )
        rest = expression._replace(extrema=extrema[:index] + extrema[index + 1 :])
        pieces = [
            scale_expression(part, extrema[index].factor) for part in extrema[index].arguments
        ]
        parts = [Relation(add_expressions(rest, piece), relation.is_strict) for piece in pieces]
        return self.linearize_statement(Junction(extrema[index].is_convex, parts))


def _join_all(parts: Sequence[Conjunct]) -> Conjunct:
    return Conjunct(
        tuple(inequality for part in parts for inequality in part.inequalities),
        tuple(choice for part in parts for choice in part.choices),
        tuple(description for part in parts for description in part.descriptions),
        math.prod(part.combination_count for part in parts),
    )


def _join_any(parts: Sequence[Conjunct]) -> Conjunct:
    options: list[Conjunct] = []
    for part in parts:
        if not part.inequalities and not part.choices:
            return Conjunct()
        if not part.inequalities and not part.descriptions and len(part.choices) == 1:
            options += part.choices[0]
        elif part.combination_count:
            options.append(part)
    if len(options) == 1:
        return options[0]
    return Conjunct((), (tuple(options),), (), sum(part.combination_count for part in options))


def expand_statement(space: InstanceSpace, structure: Conjunct, statement: Statement) -> Expansion:
    """Return the nonempty, maximal polyhedra of `structure` and `statement`.

    Strict inequalities count in emptiness, and closures in containment.
    """
    linearizer = StatementLinearizer(space)
    root = linearizer.linearize_statement(statement)
    root = _join_all([structure._replace(inequalities=(), descriptions=()), root])
    if root.combination_count > MAX_COMBINATIONS:
        _raise_size_error()
    shared = tuple(dict.fromkeys(structure.inequalities))
    system = FeasibleSystem(
        space.origin.ravel().tolist(), _count_occurrences(space, root), linearizer.counter
    ).add_inequalities([*space.list_range_inequalities(), *shared])
    if system is None or not root.combination_count:
        return Expansion(shared, [])
    leaves = list(_enumerate_leaves(system, root))
    polyhedra = [polyhedron for polyhedron, _ in leaves]
    if not system.inequalities and all(len(part.inequalities) == 1 for part in polyhedra):
        return Expansion(shared, _drop_parallel_half_spaces(polyhedra))
    is_kept = np.ones(len(leaves), dtype=bool)
    linearizer.counter.count = 0
    # A contained polyhedron does not change T*, so those left at the limit are kept.
    with suppress(ExpansionLimitError, OverflowError):
        if len(leaves) > 1:
            _ContainmentSearch(space, leaves).mark_contained(is_kept)
    return Expansion(shared, [polyhedra[index] for index in np.flatnonzero(is_kept)])


def _count_occurrences(space: InstanceSpace, root: Conjunct) -> list[int]:
    """Count each variable in the last choice. Moving a rare one satisfies few other options."""
    counts = [0] * space.origin.size
    for option in root.choices[-1] if root.choices else ():
        for inequality in option.inequalities:
            for variable, _ in inequality.terms:
                counts[variable] += 1
    return counts


def _enumerate_leaves(
    base: FeasibleSystem, root: Conjunct
) -> Iterator[tuple[Conjunct, FeasibleSystem]]:
    """Search the choices depth first, and abandon a branch as soon as it is empty."""
    stack, seen = [(base, Conjunct(), root)], set()
    while stack:
        parent, path, option = stack.pop()
        members = dict.fromkeys(path.inequalities)
        added = [row for row in dict.fromkeys(option.inequalities) if row not in members]
        if (system := parent.add_inequalities(added)) is None:
            continue
        members |= dict.fromkeys(added)
        choices = option.choices + path.choices
        while choices and any(
            not part.choices and all(row in members for row in part.inequalities)
            for part in choices[0]
        ):
            choices = choices[1:]
        path = Conjunct(tuple(members), choices[1:], path.descriptions + option.descriptions)
        base.counter.add_operations(len(members) + (len(choices[0]) if choices else 0))
        if choices:
            options = choices[0]
            if members and len(choices) == 1:
                options = _select_covering_option(system, options)
            stack += [(system, path, part) for part in reversed(options)]
        elif (key := frozenset(members)) not in seen:
            seen.add(key)
            if len(seen) > MAX_POLYHEDRA:
                _raise_size_error()
            yield path, system


def _select_covering_option(
    system: FeasibleSystem, options: tuple[Conjunct, ...]
) -> tuple[Conjunct, ...]:
    """Return one option that has the closure of the whole `system`, or else all `options`."""
    for option in options:
        rows = option.inequalities
        if (
            not option.choices
            and all(map(system.implies_closure, rows))
            and system.add_inequalities(rows)
        ):
            return (option,)
    return options


def _drop_parallel_half_spaces(half_spaces: list[Conjunct]) -> list[Conjunct]:
    """Keep the largest half-space of each direction, since no other can contain one."""
    largest: dict[tuple[tuple[int, int], ...], tuple[Fraction, Conjunct]] = {}
    for half_space in half_spaces:
        terms, bound, _ = half_space.inequalities[0]
        divisor = math.gcd(*(value for _, value in terms))
        direction = tuple((variable, value // divisor) for variable, value in terms)
        if direction not in largest or Fraction(bound, divisor) > largest[direction][0]:
            largest[direction] = Fraction(bound, divisor), half_space
    return [half_space for _, half_space in largest.values()]


class _ContainmentSearch:
    """Floating point rules out most containers, and exact arithmetic proves each containment."""

    def __init__(self, space: InstanceSpace, leaves: list[tuple[Conjunct, FeasibleSystem]]) -> None:
        self.leaves, self.origin = leaves, space.origin.ravel().astype(float)
        indices: dict[LinearInequality, int] = {}
        members = [
            [indices.setdefault(row, len(indices)) for row in leaf.inequalities]
            for leaf, _ in leaves
        ]
        self.members, self.rows = members, list(indices)
        self.row_indices = np.array([index for rows in members for index in rows], dtype=np.intp)
        self.owners = np.repeat(np.arange(len(leaves)), list(map(len, members)))
        self.normals, self.bounds = (
            np.zeros((len(indices), len(self.origin))),
            np.zeros(len(indices)),
        )
        for index, (terms, bound, _) in enumerate(self.rows):
            scale = max(abs(value) for _, value in terms)
            self.bounds[index] = bound / scale
            for variable, value in terms:
                self.normals[index, variable] = value / scale
        self.scale = np.abs(self.origin).max() + np.abs(self.bounds).max(initial=0)
        self.container_bits = np.full((len(leaves), (len(leaves) + 7) // 8), 255, dtype=np.uint8)

    def mark_contained(self, is_kept: Array) -> None:
        """Clear `is_kept` for each polyhedron in the closure of another that is kept."""
        for index in reversed(range(len(self.leaves))):
            is_kept[index] = not self._find_container(index, is_kept.copy())

    def _find_container(self, index: int, is_candidate: Array) -> bool:
        system, implied = self.leaves[index][1], set(self.members[index])
        is_candidate[index] = False
        is_candidate &= np.unpackbits(self.container_bits[index], count=len(is_candidate)) > 0
        if is_candidate.any():
            is_candidate &= ~self._exclude_containers(system)
        while is_candidate.any():
            # A row that many candidates have is tried first, since its violation excludes them all.
            counts = np.bincount(self.row_indices[is_candidate[self.owners]])
            rows = [row for row in self.members[is_candidate.argmax()] if row not in implied]
            for row in sorted(rows, key=counts.item, reverse=True):
                if witness := system.add_inequalities(
                    [self.rows[row].reverse_direction(is_strict=True)]
                ):
                    is_candidate &= ~self._exclude_containers(witness)
                    is_candidate[self.owners[self.row_indices == row]] = False
                    break
                implied.add(row)
            else:
                return True
        return False

    def _exclude_containers(self, system: FeasibleSystem) -> Array:
        """Return which polyhedra clearly lack the solution of `system`.

        They cannot contain a polyhedron that clearly has it, which `container_bits` records.
        """
        point, direction = self.origin.copy(), np.zeros(len(self.origin))
        for variable in system.moved_variables:
            row, denominator = system.rows[variable], system.denominators[variable]
            point[variable] = row.get(CONSTANT_COLUMN, 0) / denominator
            direction[variable] = row.get(DELTA_COLUMN, 0) / denominator
        if length := np.abs(direction).max():
            point += direction / length * (SCREENING_DELTA * self.scale)
        tolerance = SCREENING_TOLERANCE * (self.scale + np.abs(point).max())
        excesses = np.full(len(self.leaves), -np.inf)
        np.maximum.at(excesses, self.owners, (self.normals @ point - self.bounds)[self.row_indices])
        inside = np.flatnonzero(excesses < -tolerance)
        self.container_bits[inside] &= np.packbits(excesses <= tolerance)
        entry_count = self.normals.size + 10 * len(self.owners) + len(inside) * len(excesses) // 8
        system.counter.add_operations(5 * CALL_OPERATIONS + entry_count // ARRAY_SPEEDUP)
        return excesses > tolerance


def _raise_size_error() -> None:
    raise ExpansionLimitError(
        f"The statements expand past the limit of {MAX_POLYHEDRA:,} polyhedra, or of "
        f"{MAX_COMBINATIONS:.0e} before empty ones are dropped: use fewer of or, min, max and abs."
    )
