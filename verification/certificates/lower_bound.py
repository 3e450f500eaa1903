"""Find the case splits and the multipliers that bound a bandit's min D(p, x) from below."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.optimize import brentq, linprog, nnls
from scipy.special import expit

from dynamics.arrays import Array
from dynamics.progress import show_progress
from verification.certificates.checker.arithmetic import get_lower
from verification.certificates.checker.bandits import (
    ExactBandit,
    LinearRow,
    apply_terms,
    combine_terms,
    create_tangent,
    flatten_statement,
    satisfies_statement,
)
from verification.certificates.rationals import (
    convert_to_dense,
    format_number,
    format_sparse,
    round_to_fraction,
    solve_exactly,
)

MAX_CASES = 100_000
MAX_NEWTON_STEPS = 100
# The relative weight of an unsampled arm, which makes each Newton system regular.
REGULARISATION = 1e-12
# The error of a dual bound is quadratic in that of its multipliers.
MULTIPLIER_TOLERANCE = 1e-10
MEAN_RANGES = {"bernoulli": (0, 1), "poisson": (0, np.inf), "exponential": (0, np.inf)}


def compute_violation(statement: Any, z: list[float]) -> float:
    """Return the amount by which `z` violates `statement`, which is negative if it has slack."""
    if isinstance(statement, LinearRow):
        value = sum(float(coefficient) * z[index] for index, coefficient in statement.terms.items())
        return value - float(get_lower(statement.bound))
    if statement[0] == "margin":
        return compute_violation(create_tangent(statement, Fraction(z[statement[1]])), z)
    violations = [compute_violation(part, z) for part in statement[1:]]
    return (
        max(violations, default=-np.inf)
        if statement[0] == "and"
        else min(violations, default=np.inf)
    )


class LowerBoundProver:
    """A branch-and-bound search for a proof that the weighted KL at `p` is at least `target`."""

    def __init__(self, model: ExactBandit, p: list[Fraction], target: float) -> None:
        self.model, self.p, self.target, self.case_count = model, p, target, 0
        self.weights = np.array([float(p[i] * w) for i, w in zip(model.arms, model.precisions)])
        self.truth, self.centers = (np.array(x, dtype=float) for x in (model.truth, model.centers))
        self.features = None
        if "arms" in model.problem:
            self.features = convert_to_dense(model.features, range(len(self.truth)))

    def prove_statement(self, statement: Any, known: Any = ([], []), violated: Any = ()) -> dict:
        """Return a proof in the format of `ExactBandit.bound_cases`."""
        self.case_count += 1
        if self.case_count > MAX_CASES:
            raise ValueError(f"the lower bound needs more than {MAX_CASES:,} cases")
        rows, choices = (old + new for old, new in zip(known, flatten_statement(statement)))
        new_indices = range(len(known[0]), len(rows))
        violated = [
            *violated,
            *(j for j in new_indices if not satisfies_statement(self.model.truth, rows[j])),
        ]
        leaf: dict = {"multipliers": {}}
        z, selected = self.truth.copy(), self._select_rows(rows, violated)
        for find_leaf in (self._find_dual_leaf, self._find_empty_leaf) * bool(violated):
            with suppress(ValueError, ArithmeticError, RuntimeError), np.errstate(all="ignore"):
                candidate = find_leaf(selected, z)
                bound = self.model.bound_leaf(self.p, rows, candidate)
                if bound >= self.target:
                    return candidate
                leaf = candidate if bound > 0 else leaf
        if not choices:
            return leaf
        index = int(np.argmax([compute_violation(choice, z.tolist()) for choice in choices]))
        if (choice := choices.pop(index))[0] == "margin":
            rate = self._find_tangent_rate(*choice[1:])
            proof = self.prove_statement(create_tangent(choice, rate), (rows, choices), violated)
            return {"split": index + 1, "rate": format_number(rate), "cases": [proof]}
        cases, proofs = choice[1:], []
        if self.case_count > 1:
            proofs = [self.prove_statement(case, (rows, choices), violated) for case in cases]
        else:
            with show_progress("Proving the lower bound", len(cases)) as report_progress:
                for case in cases:
                    proofs.append(self.prove_statement(case, (rows, choices), violated))
                    report_progress(len(proofs))
        return {"split": index + 1, "cases": proofs}

    def _find_tangent_rate(self, low: int, high: int, epsilon: Fraction) -> Fraction:
        """Return the rate of the arm `low` in the closest instance that `high` leads by ε."""
        weights, means = self.weights[[low, high]], 1 / self.truth[[low, high]]

        def compute_slope(log_mean: float) -> float:
            u = np.exp(log_mean) + np.array([0, float(epsilon)])
            return float((weights + 1e-30) @ ((u - means) / u**2))

        return round_to_fraction(
            np.exp(-brentq(compute_slope, *np.log(means[0]) + np.array([-99, 1e-9]), xtol=1e-15)), 0
        )

    def _select_rows(self, rows: list[LinearRow], violated: list[int]) -> dict[int, LinearRow]:
        """Return the rows that shared variables connect to a violated row, by index."""
        if self.features is not None:
            return dict(enumerate(rows))
        selected = {j: rows[j] for j in violated}
        variables, count = {i for row in selected.values() for i in row.terms}, 0
        while count < len(selected):
            count = len(selected)
            for j, row in enumerate(rows):
                if not variables.isdisjoint(row.terms):
                    selected[j] = row
                    variables.update(row.terms)
        return selected

    def _convert_rows(self, rows: dict[int, LinearRow]) -> tuple[list[int], Array, Array]:
        """Return the variables, and A and b of the inequalities A·(z − truth) ≤ b."""
        variables = sorted({i for row in rows.values() for i in row.terms})
        variables = variables if self.features is None else list(range(len(self.truth)))
        slacks = [
            get_lower(r.bound) - apply_terms(r.terms, self.model.truth) for r in rows.values()
        ]
        matrix = convert_to_dense([row.terms for row in rows.values()], variables)
        return variables, matrix, np.array(slacks, dtype=float)

    def _find_empty_leaf(self, rows: dict[int, LinearRow], z: Array) -> dict:
        """Return multipliers under which `rows` add up to a contradiction."""
        _, A, b = self._convert_rows(rows)
        b /= np.abs(b).max() or 1
        normaliser = np.array([row.is_strict for row in rows.values()]) - b
        equations = np.vstack([A.T, normaliser])
        result = linprog(b * 0 + 1, [b], [0], equations, np.eye(len(equations))[-1])
        if not result.success:
            raise ValueError("the polyhedron is not empty")
        used = {
            j: round_to_fraction(x, MULTIPLIER_TOLERANCE * x)
            for j, x in zip(rows, result.x)
            if x > 1e-12
        }
        is_degenerate = b @ result.x > -1e-9
        columns = [
            rows[j].terms | {-1: get_lower(rows[j].bound) * bool(is_degenerate)} for j in used
        ]
        for k, excess in solve_exactly(columns, combine_terms(zip(used.values(), columns))).items():
            used[[*used][k]] -= excess
        return {"multipliers": format_sparse({j: x for j, x in used.items() if x})}

    def _find_dual_leaf(self, rows: dict[int, LinearRow], z: Array) -> dict:
        """Return multipliers and slopes that balance exactly, and write the minimiser to `z`."""
        variables, A, b = self._convert_rows(rows)
        outputs = variables if self.features is None else list(range(len(self.features)))
        shift, multipliers, slopes = self._minimise_divergence(outputs, A, b)
        z[variables] += shift
        cutoff = 1e-11 * multipliers.max()
        used = {
            j: round_to_fraction(x, MULTIPLIER_TOLERANCE * x)
            for j, x in zip(rows, multipliers)
            if x > cutoff
        }
        total = combine_terms((x, rows[j].terms) for j, x in used.items())
        if self.features is None:
            exact = {j: -x for j, x in total.items() if self.weights[j]}
            total = {j: x for j, x in total.items() if j not in exact}
            exact |= {
                j: Fraction(0) for j in outputs if total and self.weights[j] and j not in exact
            }
        else:
            exact = {
                j: round_to_fraction(x, MULTIPLIER_TOLERANCE * abs(x))
                for j, x in zip(outputs, slopes)
                if self.weights[j]
            }
            total = combine_terms(
                [(Fraction(1), total), *((x, self.model.features[j]) for j, x in exact.items())]
            )
        # The remainder goes to the slopes of heavy arms, and to a multiplier only if it must.
        columns = [self.model.features[j] for j in exact] + [rows[j].terms for j in used]
        owners = [(vector, j) for vector in (exact, used) for j in vector]
        preferences = np.r_[
            np.sqrt(self.weights[[*exact]] / self.weights.max()), [1e-11] * len(used)
        ]
        for k, excess in solve_exactly(columns, total, preferences).items():
            owners[k][0][owners[k][1]] -= excess
        # A Poisson mean of 0 puts the optimal slope at the end of its range.
        if self.model.model == "poisson" and not self.centers[outputs].all():
            used, exact = (combine_terms([(1 - Fraction(1, 10**11), x)]) for x in (used, exact))
        vectors = {"multipliers": used, "slopes": exact}
        return {key: format_sparse({j: x for j, x in v.items() if x}) for key, v in vectors.items()}

    def _minimise_divergence(
        self, outputs: list[int], A: Array, b: Array
    ) -> tuple[Array, Array, Array]:
        """Return the minimiser's shift, the multipliers and the slopes, by Newton's method."""
        name, m = self.model.model, self.centers[outputs]
        weights = self.weights[outputs]
        weights = np.where(weights > 0, weights, REGULARISATION * self.weights.max())
        features = np.eye(len(outputs)) if self.features is None else self.features
        shift = np.zeros(A.shape[1])
        for _ in range(MAX_NEWTON_STEPS):
            change = features @ shift
            first, second = (weights * x for x in _differentiate_kl(name, m, change))
            root = (
                np.diag(second**-0.5)
                if self.features is None
                else _invert_root(features * np.sqrt(second)[:, None])
            )
            G, gradient = A @ root, root.T @ (features.T @ first)
            multipliers = _project_origin(G, b - A @ shift + G @ gradient, self.target**0.5)
            step = root @ (-G.T @ multipliers - gradient)
            move = features @ step
            shift += step * _limit_step(name, m, change, move, self.weights[outputs] > 0)
            if name in ("gaussian", "linear") or second @ move**2 < 1e-21 * self.target:
                break
        return shift, multipliers, first + second * move


def _invert_root(matrix: Array) -> Array:
    """Return R such that R·Rᵀ is the regularised inverse of matrixᵀ·matrix."""
    scales = np.linalg.norm(matrix, axis=0)
    scales[scales == 0] = 1
    padded = np.vstack([matrix / scales, 1e-11 * np.eye(len(scales))])
    return np.linalg.inv(np.linalg.qr(padded, mode="r")) / scales[:, None]


def _project_origin(G: Array, h: Array, scale: float) -> Array:
    """Return the multipliers of min |x|²/2 subject to G·x ≤ h, where |x| is about `scale`."""
    norms = np.linalg.norm(G, axis=1)
    norms[norms == 0] = 1
    scale = max(scale, -(h / norms).min())
    matrix = -np.vstack([G.T, h / scale]) / norms
    solution = nnls(matrix, np.eye(len(matrix))[-1], maxiter=30 * len(h))[0]
    if (residual := 1 - matrix[-1] @ solution) < 1e-13:
        raise ValueError("the polyhedron is empty")
    return solution / residual / norms * scale


def _differentiate_kl(name: str, m: Array, change: Array) -> tuple[Array, Array]:
    """Return the derivative of KL(m, u) at u = m + `change`, and a positive curvature."""
    u = m + change
    if name == "logistic":
        return expit(u) - expit(m), expit(u) * expit(-u) + 1e-300
    if name == "exponential":
        return change / (m * u), u**-2
    if name == "poisson":
        return np.where(m > 0, change / u, 1), np.where(m > 0, m / u**2, 1e-3 / (m.max() or 1))
    if name == "bernoulli":
        low, high = np.where(m > 0, 1 / u, 0), np.where(m < 1, 1 / (1 - u), 0)
        return (1 - m) * high - m * low, m * low**2 + (1 - m) * high**2
    return change, np.ones_like(m)


def _limit_step(name: str, m: Array, change: Array, move: Array, is_sampled: Array) -> float:
    """Return the fraction of a Newton step that stays where its quadratic model is useful."""
    if name == "logistic":
        return 1 / np.abs(move[is_sampled]).max(initial=1)
    low, high = MEAN_RANGES.get(name, (-np.inf, np.inf))
    boundary = np.where(move < 0, low, high)
    limits = 0.7 * np.abs((boundary - m - change) / move)
    return float(limits[(move != 0) & (m != boundary)].min(initial=1))
