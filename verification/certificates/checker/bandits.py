"""Bandits: the alternative as linear inequalities, and bounds on the divergence from it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from fractions import Fraction
from functools import partial
from itertools import permutations
from math import inf, prod
from typing import Any, NamedTuple

from verification.certificates.checker.arithmetic import (
    HALF,
    ONE,
    ZERO,
    Number,
    apply_function,
    compute_power,
    get_lower,
    get_upper,
)
from verification.certificates.checker.claims import (
    MODELS,
    bound_mixture,
)
from verification.certificates.checker.expressions import (
    COMPARISONS,
    Node,
    name_entries,
    parse_text,
    read_names,
)
from verification.certificates.checker.inputs import (
    read_index,
    read_list,
    read_number,
    read_sparse,
    read_table,
    read_weights,
    require,
    require_keys,
)

TASK_KEYS = {"best-arm": "", "top-k": "k", "threshold": "threshold", "beat-control": "control"}
TASK_KEYS |= {"epsilon-best-arm": "epsilon", "pareto": "", "half-spaces": "normals offsets"}
MODEL_KEYS = {"bernoulli": "means", "poisson": "means", "exponential": "means"}
MODEL_KEYS |= {"gaussian": "means", "linear": "arms theta", "logistic": "arms theta"}
TRUE, FALSE = ("and",), ("or",)


class LinearRow(NamedTuple):
    """The inequality sum_j terms[j] z_j <= bound, or < bound if `is_strict`."""

    terms: dict[int, Fraction]
    bound: Number
    is_strict: bool


def combine_terms(pairs: Iterable[tuple[Fraction, dict]]) -> dict:
    """Return the sum of weight * vector over pairs of a weight and a sparse vector."""
    total: dict = {}
    for weight, terms in pairs:
        for key, value in terms.items():
            total[key] = total.get(key, ZERO) + weight * value
    return {key: value for key, value in total.items() if value}


def apply_terms(terms: dict[int, Fraction], z: list[Number]) -> Number:
    """Return the inner product of a sparse vector and `z`."""
    return sum((value * z[index] for index, value in terms.items()), ZERO)


def satisfies_statement(z: list[Fraction], statement: Any, certainly: bool = True) -> bool:
    """Return whether `z` certainly, or else possibly, satisfies a LinearRow or an "and" or "or"."""
    if isinstance(statement, LinearRow):
        slack = (get_lower if certainly else get_upper)(statement.bound)
        slack -= apply_terms(statement.terms, z)
        return slack > 0 or (slack == 0 and not statement.is_strict)
    if statement[0] == "margin":
        _, low, high, epsilon = statement
        return min(z[low], z[high]) > 0 and 1 / z[low] + epsilon <= 1 / z[high]
    results = (satisfies_statement(z, part, certainly) for part in statement[1:])
    return all(results) if statement[0] == "and" else any(results)


def flatten_statement(statement: Any) -> tuple[list[LinearRow], list[Any]]:
    """Return the rows and the disjunctions whose conjunction is `statement`."""
    if isinstance(statement, LinearRow) or statement[0] != "and":
        return ([statement], []) if isinstance(statement, LinearRow) else ([], [statement])
    parts = [flatten_statement(part) for part in statement[1:]]
    return [row for part in parts for row in part[0]], [x for part in parts for x in part[1]]


def create_tangent(margin: tuple, rate: Fraction) -> LinearRow:
    """Relax 1/z[low] + epsilon <= 1/z[high], a concave bound on z[high], at z[low] = `rate`."""
    _, low, high, epsilon = margin
    require(rate > 0, "the rate of a tangent must be positive")
    return LinearRow({high: (1 + epsilon * rate) ** 2, low: -ONE}, epsilon * rate**2, False)


def compute_xlogy(x: Number, y: Number) -> Number:
    """Return x log y, which is 0 if x is 0."""
    return ZERO if x == 0 else x * apply_function("log", y)


def compute_kl(model: str, m: Number, u: Number) -> Number:
    """Return KL(m, u), of means, of exponential rates or of logits, for a variance of 1."""
    if model in ("gaussian", "linear"):
        return (m - u) * (m - u) / 2
    if model == "exponential":
        return u / m - 1 - apply_function("log", u / m)
    if model == "logistic":
        exp_m, exp_u = apply_function("exp", m), apply_function("exp", u)
        return apply_function("log", (1 + exp_u) / (1 + exp_m)) + (m - u) * exp_m / (1 + exp_m)
    if model == "bernoulli":
        return compute_kl("poisson", m, u) + compute_kl("poisson", 1 - m, 1 - u)
    return u if m == 0 else compute_xlogy(m, m / u) - m + u


def bound_conjugate(model: str, m: Fraction, r: Fraction) -> Number:
    """Return a lower bound on KL(m, u) - r u over all u."""
    if model in ("gaussian", "linear"):
        return -r * m - r * r / 2
    if model == "exponential":
        return apply_function("log", 1 - r * m)
    if model == "logistic":
        mean = ONE / (1 + apply_function("exp", -m))
        return -r * m - compute_kl("bernoulli", mean + r, mean)
    if model == "poisson":  # m log(m/u) >= m log a + m - a u, here with a = 1 - r.
        require(r <= 1, "a slope exceeds the weight of its arm")
        return compute_xlogy(m, 1 - r)
    # The same inequality for u and for 1 - u holds with any a > 0 and a + r > 0.
    a = get_upper((1 - r + compute_power((1 - r) ** 2 + 4 * m * r, HALF)) / 2)
    require(a >= 0 and a + r >= 0, "a slope is out of range")
    return compute_xlogy(m, a) + compute_xlogy(1 - m, a + r) + 1 - a - r


class ExactBandit:
    """A bandit. The instance z holds theta, or the means row by row, or exponential rates."""

    is_concave = True  # Each D is an infimum of linear functions of p.

    def __init__(self, problem: dict) -> None:
        self.problem, self.model = problem, problem["model"]
        self.task = "answers" if "answers" in problem else problem["task"]
        required = "answers" if "answers" in problem else f"task {TASK_KEYS[self.task]}"
        optional = "structure parameters costs" + " targets" * ("arms" in problem)
        optional += " variances" * (self.model in ("gaussian", "linear"))
        optional += " answer" * (self.task in ("answers", "epsilon-best-arm"))
        require_keys(problem, f"model {MODEL_KEYS[self.model]} {required}", optional)
        self.read_instance(problem)
        self.names = read_names(problem, self.variables)
        rows = []
        if self.model in ("bernoulli", "poisson", "exponential"):
            # The KL to an end of the range is infinite, unless the truth is at that end.
            for terms, m in zip(self.features, self.centers):
                rows.append(LinearRow(combine_terms([(-ONE, terms)]), ZERO, m != 0))
                rows += [LinearRow(terms, ONE, m != 1)] * (self.model == "bernoulli")
        texts = read_list(problem["structure"], str) if "structure" in problem else []
        self.structure = ("and", *rows, *(self.read_statement(text, False) for text in texts))
        require(satisfies_statement(self.truth, self.structure), "the truth breaks structure")
        self.contradictions = {
            number: statement
            for number, statement in enumerate(self.list_contradictions(), 1)
            if not satisfies_statement(self.truth, statement)
        }
        if "answer" in problem:
            number = read_index(problem["answer"], sys.maxsize) + 1
            require(number in self.contradictions, f"answer {number} is not correct")
            self.contradictions = {number: self.contradictions[number]}
        require(self.contradictions, "the truth has a tie, or satisfies no answer")
        for statement in self.contradictions.values():
            require(not satisfies_statement(self.truth, statement, False), "the truth is tied")

    def read_instance(self, problem: dict) -> None:
        """Read the truth, and the features, arm and precision 1/(variance cost) of each output."""
        if "arms" in problem:
            self.truth = read_list(problem["theta"], read_number)
            arms = read_table(problem["arms"], len(self.truth))
            targets = (
                read_table(problem["targets"], len(self.truth)) if "targets" in problem else []
            )
            self.arm_count, self.features = len(arms), [dict(enumerate(arm)) for arm in arms]
            self.variables = name_entries("m", self.features)
            items = name_entries("target", [dict(enumerate(target)) for target in targets])
            self.items = [[name] for name in items or self.variables]
            self.variables |= items | name_entries("theta", ({j: ONE} for j in self.features[0]))
        else:
            means = read_list(problem["means"], lambda entry: entry)
            is_table, self.arm_count = isinstance(means[0], list), len(means)
            table = read_table(means if is_table else [[mean] for mean in means])
            self.truth = [1 / m if self.model == "exponential" else m for row in table for m in row]
            self.features = [{index: ONE} for index in range(len(self.truth))]
            self.items = [
                [*name_entries(f"{name}_", row)] if is_table else [name]
                for name, row in name_entries("m", table).items()
            ]
            self.variables = dict(zip((name for row in self.items for name in row), self.features))
        count, width = self.arm_count, len(self.items[0])
        given = problem.get("variances", [[1] * width] * count)
        if not isinstance(
            read_list(given, lambda entry: entry)[0], list
        ):  # One for each output of a table, or for each arm.
            given = [given] * count if "_" in self.items[0][0] else [[entry] for entry in given]
        variances = read_table(given, width)
        costs = read_list(problem.get("costs", [1] * count), read_number, count)
        require(min([*costs, *map(min, variances)]) > 0, "variances and costs must be positive")
        self.precisions = [
            1 / (v * c) for row, c in zip(variances, costs, strict=True) for v in row
        ]
        self.arms = [index // width for index in range(len(self.features))]
        self.centers = [apply_terms(terms, self.truth) for terms in self.features]

    def create_row(self, form: dict[str, Fraction], is_strict: bool) -> Any:
        """Convert `form` <= 0, which is affine in the named variables, to an inequality in z."""
        bound: Number = -form.get("", ZERO)
        form = {name: value for name, value in form.items() if name and value}
        means = [name for name in form if not name.startswith("theta")]
        if self.model in ("exponential", "logistic") and means:
            first, *others = form.values()
            is_pair = others == [-first] and not bound and len(means) == 2
            require(is_pair or not others, f"a statement is not linear in the {self.model} model")
            if not is_pair:  # The link between the mean and z is monotone.
                mean = bound / first
                if mean <= 0 or (mean >= 1 and self.model == "logistic"):
                    return TRUE if (first < 0) == (mean <= 0) else FALSE
                is_rate = self.model == "exponential"
                bound = first * (-1 / mean if is_rate else apply_function("log", mean / (1 - mean)))
            if self.model == "exponential":
                form = combine_terms([(-ONE, form)])
        terms = combine_terms((value, self.variables[name]) for name, value in form.items())
        return LinearRow(terms, bound, is_strict)

    def expand_comparison(self, terms: list[tuple[Fraction, Node]], is_strict: bool) -> Any:
        """Convert "the sum of weight * node over `terms` is <= 0" to linear inequalities."""
        index = next((i for i, term in enumerate(terms) if isinstance(term[1], tuple)), None)
        if index is None:
            forms = ((c, {node: ONE} if isinstance(node, str) else {"": node}) for c, node in terms)
            return self.create_row(combine_terms(forms), is_strict)
        (weight, (operator, *parts)), rest = terms[index], terms[:index] + terms[index + 1 :]
        if operator == "+":
            return self.expand_comparison(rest + [(weight, part) for part in parts], is_strict)
        factors = [part for part in parts if not isinstance(part, Fraction)]
        if operator == "*" and len(factors) == 1:
            weight *= prod(part for part in parts if isinstance(part, Fraction))
            return self.expand_comparison([*rest, (weight, factors[0])], is_strict)
        require(operator in ("min", "max", "abs"), "a statement is not rational piecewise linear")
        parts += [("*", -ONE, parts[0])] * (operator == "abs")
        cases = (self.expand_comparison([*rest, (weight, part)], is_strict) for part in parts)
        return ("and" if (weight > 0) == (operator != "min") else "or", *cases)

    def read_statement(self, text: str, is_negated: bool) -> Any:
        """Convert a statement, or its negation, to "and" and "or" of rows."""

        def convert_node(node: Node, is_negated: bool) -> Any:
            operator, *parts = node
            if operator == "not":
                return convert_node(parts[0], not is_negated)
            if operator in ("and", "or"):
                junction = "and" if (operator == "and") != is_negated else "or"
                return (junction, *(convert_node(part, is_negated) for part in parts))
            require(operator in COMPARISONS, f"{text!a:.60} is not a statement")
            sign = ONE if ("<" in operator) != is_negated else -ONE
            terms = [(sign, parts[0]), (-sign, parts[1])]
            return self.expand_comparison(terms, ("=" in operator) == is_negated)

        return convert_node(parse_text(text, self.names), is_negated)

    def list_contradictions(self) -> list[Any]:
        """Return the negation of each possible answer, or of the task's only correct answer."""
        problem, task = self.problem, self.task

        def compare_items(low: Node, high: Node, margin: Fraction = ZERO) -> Any:
            if margin and self.model == "exponential" and "structure" not in problem:
                return ("margin", *self.variables[low], *self.variables[high], margin)
            # Without a structure, admitting ties only takes the closure of the alternative.
            terms = [(ONE, low), (-ONE, high), (ONE, margin)]
            return self.expand_comparison(terms, "structure" in problem)

        def reverse_order(a: Node, b: Node) -> Any:
            holds = satisfies_statement(self.truth, compare_items(a, b))
            return compare_items(b, a) if holds else compare_items(a, b)

        if task == "answers":
            return read_list(problem["answers"], lambda text: self.read_statement(text, True))
        if task == "pareto":
            require(self.model == "gaussian", "a Pareto set needs the Gaussian model")
            rows = {(a, b): [*map(compare_items, self.items[a], self.items[b])]
                    for a, b in permutations(range(self.arm_count), 2)}  # fmt: skip
            dominated = {
                a for a, b in rows if not satisfies_statement(self.truth, ("or", *rows[b, a]))
            }
            front = [arm for arm in range(self.arm_count) if arm not in dominated]
            removals = [("and", *rows[pair]) for pair in permutations(front, 2)]
            additions = [("and", *(("or", *rows[a, b]) for a in front)) for b in sorted(dominated)]
            return [("or", *removals, *additions)]
        if task == "half-spaces":
            normals = read_table(problem["normals"], len(self.truth))
            offsets = read_list(problem["offsets"], read_number, len(normals))
            names = [*self.variables][-len(self.truth) :]
            forms = (dict(zip(names, row)) | {"": -offset} for row, offset in zip(normals, offsets))
            return [("or", *(self.create_row(form, False) for form in forms))]
        items = [name for (name,) in self.items]
        if task == "epsilon-best-arm":
            require((epsilon := read_number(problem["epsilon"])) > 0, "epsilon must be positive")
            return [("or", *(compare_items(a, b, epsilon) for b in items if b != a)) for a in items]
        if task == "threshold":
            return [("or", *(reverse_order(a, read_number(problem["threshold"])) for a in items))]
        if task == "beat-control":
            control = items[read_index(problem["control"], len(items))]
            return [("or", *(reverse_order(control, a) for a in items if a != control))]
        sign = 1 if self.model == "exponential" else -1
        ranking = sorted(items, key=lambda a: sign * apply_terms(self.variables[a], self.truth))
        top = set(ranking[: read_index(problem.get("k", 1), len(items) - 1) + 1])
        pairs = ((a, b) for a in items if a in top for b in items if b not in top)
        return [("or", *(compare_items(a, b) for a, b in pairs))]

    def bound_leaf(self, p: list[Fraction], rows: list[LinearRow], leaf: dict) -> Any:
        """Bound the weighted KL on a polyhedron from below by Lagrange duality; inf if empty."""
        require_keys(leaf, "multipliers", "slopes")
        used = [(w, rows[j]) for j, w in read_sparse(leaf["multipliers"], len(rows)).items()]
        slopes = read_sparse(leaf.get("slopes", {}), len(self.features))
        require(all(w > 0 for w, _ in used), "a multiplier is not positive")
        pairs = [(w, row.terms) for w, row in used] + [
            (s, self.features[j]) for j, s in slopes.items()
        ]
        require(not combine_terms(pairs), "the multipliers and the slopes do not balance")
        total = ZERO - sum(w * row.bound for w, row in used)
        if not slopes:  # The rows add up to 0 <= -total.
            is_strict = any(row.is_strict for _, row in used)
            return inf if (get_lower(total), is_strict) > (ZERO, False) else ZERO
        for j, slope in slopes.items():
            weight = p[self.arms[j]] * self.precisions[j]
            total += weight * bound_conjugate(self.model, self.centers[j], slope / weight)
        return get_lower(total)

    def bound_cases(
        self, p: list[Fraction], statement: Any, proof: dict, known: Any = ([], [])
    ) -> Any:
        """Bound the weighted KL from below where `statement` holds, by a tree of case splits."""
        rows, choices = (old + new for old, new in zip(known, flatten_statement(statement)))
        if "split" not in proof:
            return self.bound_leaf(p, rows, proof)
        choice = choices.pop(read_index(proof["split"], len(choices)))
        require_keys(proof, "split cases" if choice[0] == "or" else "split cases rate")
        cases = (
            choice[1:]
            if choice[0] == "or"
            else [create_tangent(choice, read_number(proof["rate"]))]
        )
        require(len(proof["cases"]) == len(cases), f"a split must prove all {len(cases)} cases")
        pairs = zip(cases, proof["cases"])
        return min((self.bound_cases(p, *pair, (rows, choices)) for pair in pairs), default=inf)

    def is_alternative(self, number: int, changes: dict[int, Fraction]) -> bool:
        """Return whether the truth with `changes` is in the alternative to the answer `number`."""
        z = [changes.get(index, value) for index, value in enumerate(self.truth)]
        # An unchanged row of the structure still holds, and one of the "or" still fails.
        cases = self.contradictions[number]
        statements = (
            (head, *(x for x in parts if not isinstance(x, LinearRow) or changes.keys() & x.terms))
            for head, *parts in (self.structure, cases if cases[0] == "or" else ("or", cases))
        )
        return all(satisfies_statement(z, statement) for statement in statements)

    def compute_divergences(self, number: int, witness: dict) -> list[Number]:
        """Return each arm's KL per cost to an instance that contradicts the answer `number`."""
        changes = read_sparse(witness["instance"], len(self.truth))
        require(self.is_alternative(number, changes), "an instance is not an alternative")
        z = [changes.get(index, value) for index, value in enumerate(self.truth)]
        totals: list[Number] = [ZERO] * self.arm_count
        for j, terms in enumerate(self.features):
            if changes.keys() & terms:
                divergence = compute_kl(self.model, self.centers[j], apply_terms(terms, z))
                totals[self.arms[j]] += self.precisions[j] * divergence
        return totals

    def compute_bracket(self, claim: dict) -> tuple[Fraction, Fraction]:
        """Return the bounds on F* that the proofs in a value claim establish."""
        require_keys(claim, "kind lower upper p witnesses answer proof")
        require(claim["answer"] in self.contradictions, "the answer of the claim is not correct")
        require_keys(claim["witnesses"], " ".join(map(str, self.contradictions)))
        upper = max(
            bound_mixture(witnesses, "instance", partial(self.compute_divergences, int(number)))
            for number, witnesses in claim["witnesses"].items()
        )
        alternative = ("and", self.structure, self.contradictions[claim["answer"]])
        p = read_weights(claim["p"], self.arm_count)
        return self.bound_cases(p, alternative, claim["proof"]), upper


MODELS.update(dict.fromkeys(MODEL_KEYS, ExactBandit))
