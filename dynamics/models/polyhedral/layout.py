"""The float64 form of a polyhedral game, from which its inner problems are allocated."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.models.polyhedral import terms as families
from dynamics.models.polyhedral.elimination import SparseRows, create_elimination
from dynamics.models.polyhedral.inner import RANGE_MARGIN, InnerProblem
from dynamics.models.polyhedral.records import Polyhedra, RewardModel, Row
from dynamics.models.polyhedral.subspace import Subspace
from dynamics.models.polyhedral.terms import Terms

FAMILY_CODES = {
    "gaussian": families.GAUSSIAN,
    "bernoulli": families.BERNOULLI,
    "poisson": families.POISSON,
    "exponential": families.EXPONENTIAL,
}
MAX_ENTRIES = 20_000_000
# Beyond this logit, the variance of a reward is too small for the inner solver.
MAX_LOGIT = 200
# Relative to the largest: a smaller singular value of the scaled features counts as 0.
RANK_TOLERANCE = 1e-11
# The features of the terms that select θ outside the span, relative to those of the arms.
REGULARIZER_SCALE = 2.0**-10


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """The constant arrays of `InnerProblem`, `Subspace` and `Terms`, which document them.

    If the arms do not span, one term of precision 0 is appended for each variable.
    """

    family: int
    arm_count: int
    term_arms: Array
    precisions: Array
    centres: Array
    complements: Array
    features: Array | None
    rank: int
    """The dimension of the span of the arms' features; without features, the variable count."""
    truth: Array
    row_offsets: Array
    row_columns: Array
    row_values: Array
    bounds: Array
    slacks: Array
    range_count: int
    shared_count: int
    row_ranges: Array

    def restrict_indices(self, arms: Array, scenarios: Array) -> "Layout":
        """Return the layout on the given scenarios and, if there are features, the given arms."""
        layout = replace(self, row_ranges=self.row_ranges[scenarios])
        if self.features is None:
            return layout
        kept = np.concatenate([arms, np.arange(self.arm_count, len(self.term_arms))])
        return replace(
            layout,
            arm_count=len(arms),
            term_arms=np.arange(len(kept)) % len(arms),
            precisions=self.precisions[kept],
            centres=self.centres[kept],
            complements=self.complements[kept],
            features=self.features.take(kept, axis=1),
        )

    def create_inner_problem(self) -> InnerProblem:
        """Allocate an inner problem that is centred at the truth and shares no mutable array."""
        variable_count, scenario_count = len(self.truth), len(self.row_ranges)
        subspace = self._create_subspace()
        return InnerProblem(
            terms=subspace.terms,
            subspace=subspace,
            rows=SparseRows(
                offsets=self.row_offsets, columns=self.row_columns, values=self.row_values
            ),
            range_count=self.range_count,
            shared_count=self.shared_count,
            row_ranges=self.row_ranges,
            bounds=self.bounds,
            centre=self.truth.copy(),
            slacks=self.slacks.copy(),
            shifts=np.zeros((scenario_count, variable_count)),
            active_rows=np.zeros((scenario_count, variable_count), dtype=np.int64),
            active_counts=np.zeros(scenario_count, dtype=np.int64),
            multipliers=np.zeros((scenario_count, variable_count)),
            gradients=np.zeros((scenario_count, self.arm_count)),
            shift=subspace.terms.shifts if self.features is None else np.zeros(variable_count),
            target=np.empty(variable_count),
            right_side=np.empty(variable_count),
            row_marks=np.zeros(len(self.bounds), dtype=np.int64),
        )

    def _create_subspace(self) -> Subspace:
        variable_count, term_count = len(self.truth), len(self.term_arms)
        weights, shifts, slopes, curvatures, inverse_radii = np.zeros((5, term_count))
        terms = Terms(
            family=self.family,
            arms=self.term_arms,
            precisions=self.precisions.copy(),
            centres=self.centres.copy(),
            complements=self.complements.copy(),
            mean_scale=float(np.abs(self.slacks).max()) or 1.0,
            weights=weights,
            shifts=shifts,
            slopes=slopes,
            curvatures=curvatures,
            inverse_radii=inverse_radii,
        )
        vectors, basis = np.empty((6, variable_count)), np.empty((variable_count, variable_count))
        if self.features is None:
            features, term_vectors, term_basis = np.empty((0, 0)), vectors, basis
            scales = norms = pivot_curvatures = curvatures
        else:
            features, term_vectors = self.features, np.empty((3, term_count))
            term_basis, scales = np.empty(features.shape), np.abs(features).max(axis=1)
            norms, pivot_curvatures = (1 / scales) @ np.abs(features), scales**2
        return Subspace(
            terms=terms,
            elimination=create_elimination(variable_count),
            has_features=self.features is not None,
            features=features,
            feature_scales=scales,
            feature_norms=norms,
            pivot_curvatures=pivot_curvatures,
            is_coupled=np.empty(variable_count, dtype=bool),
            basis=basis,
            term_basis=term_basis,
            pivot_terms=np.empty(variable_count, dtype=np.int64),
            hessian=np.empty_like(basis),
            step=vectors[0],
            term_step=term_vectors[0],
            gradient=vectors[1],
            term_gradient=term_vectors[1],
            gradient_magnitudes=vectors[2],
            term_magnitudes=term_vectors[2],
            coordinates=vectors[3],
            multipliers=vectors[4],
            multiplier_magnitudes=vectors[5],
        )


def create_layout(rewards: RewardModel, polyhedra: Polyhedra) -> Layout:
    """Round the exact records, after the subtractions in which their numbers may cancel."""
    truth, (arm_count, output_count) = rewards.truth, rewards.variances.shape
    scenario_count = len(polyhedra.scenario_rows)
    if (scenario_count + len(truth)) * max(arm_count, len(truth)) > MAX_ENTRIES:
        raise ProblemError(
            f"{scenario_count:,} scenarios of {arm_count:,} arms and {len(truth):,} variables "
            f"need tables of more than {MAX_ENTRIES:,} entries, which is the limit."
        )
    family, features, rank = FAMILY_CODES[rewards.family], None, len(truth)
    if family == families.EXPONENTIAL and rewards.is_in_means:
        family = families.EXPONENTIAL_MEAN
    precisions = 1 / (rewards.variances * rewards.costs[:, None]).astype(float).ravel()
    centres, complements = truth.astype(float), (1 - truth).astype(float)
    if rewards.arms is not None:
        features, rank = _complete_features(rewards.arms.astype(float).T)
        precisions, centres = (
            np.pad(values, (0, features.shape[1] - arm_count))
            for values in (precisions, (rewards.arms @ truth).astype(float))
        )
        complements = 1 - centres
        if family == families.BERNOULLI:
            family, (centres, complements) = families.LOGISTIC, _compute_sigmoids(centres)
    range_rows = _list_range_rows(family, len(truth))
    rows = [*range_rows, *polyhedra.shared_rows, *chain.from_iterable(polyhedra.scenario_rows)]
    shared_count = len(range_rows) + len(polyhedra.shared_rows)
    ends = np.cumsum([shared_count, *map(len, polyhedra.scenario_rows)])
    slacks = np.array([float(row.bound - sum(a * truth[j] for j, a in row.terms)) for row in rows])
    slacks[: len(range_rows)] *= 1 - RANGE_MARGIN
    return Layout(
        family=family,
        arm_count=arm_count,
        term_arms=np.arange(len(precisions)) // output_count % arm_count,
        precisions=precisions,
        centres=centres,
        complements=complements,
        features=features,
        rank=rank,
        truth=truth.astype(float),
        row_offsets=np.cumsum([0, *(len(row.terms) for row in rows)]),
        row_columns=np.array([j for row in rows for j, _ in row.terms], dtype=np.int64),
        row_values=np.array([float(a) for row in rows for _, a in row.terms]),
        bounds=np.array([float(row.bound) for row in rows]),
        slacks=slacks,
        range_count=len(range_rows),
        shared_count=shared_count,
        row_ranges=np.column_stack([ends[:-1], ends[1:]]),
    )


def _complete_features(features: Array) -> tuple[Array, int]:
    """Return `features` (n, K), with n more columns if their rank is below n, and that rank."""
    scales = np.abs(features).max(axis=1)
    scales[scales == 0] = 1.0
    singular_values = np.linalg.svd(features / scales[:, None], compute_uv=False)
    rank = int(np.count_nonzero(singular_values > RANK_TOLERANCE * singular_values[0]))
    if rank < len(features):
        features = np.hstack([features, REGULARIZER_SCALE * np.diag(scales)])
    return np.ascontiguousarray(features), rank


def _compute_sigmoids(logits: Array) -> tuple[Array, Array]:
    """Return σ(logits) and σ(−logits)."""
    arm = np.abs(logits).argmax()
    if abs(logits[arm]) > MAX_LOGIT:
        raise ProblemError(
            f"arms·theta is {logits[arm]:g} for arm {arm + 1}, but a logistic model needs it to "
            f"be between -{MAX_LOGIT} and {MAX_LOGIT}."
        )
    return 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(logits))


def _list_range_rows(family: int, variable_count: int) -> list[Row]:
    """Return the rows z ≥ 0 and then z ≤ 1, as far as the family has these bounds."""
    if family in (families.GAUSSIAN, families.LOGISTIC):
        return []
    sides = [(-1, 0), (1, 1)] if family == families.BERNOULLI else [(-1, 0)]
    return [
        Row(((j, Fraction(sign)),), Fraction(bound))
        for sign, bound in sides
        for j in range(variable_count)
    ]
