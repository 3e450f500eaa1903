"""The three-arm example, derived from its arms and θ and then compared with the paper."""

import sympy

from dynamics import solve
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim, format_expression
from paper_repro.instances import derive_cached, load_three_arm

p1, p2, p3 = ARMS = sympy.symbols("p1:4", positive=True)
PAPER_OPTIMUM = [0, sympy.Rational(2, 3), sympy.Rational(1, 3)]


def _are_equal(first: sympy.Expr, second: sympy.Expr) -> bool:
    return bool(sympy.cancel(first - second) == 0)


def _format_latex_tuple(entries: list[sympy.Expr]) -> str:
    return sympy.latex(tuple(entries)).replace(r"\ ", "")


@claim(
    "three-arm-objective",
    "FWSP, case study",
    "With arms (1, 0), (0, 1), (−2, 0) and θ = (1, 0), arm 1 is best and the objective min D is "
    "one rational function.",
    claimed="min D = p₂(p₁ + 4p₃)/(2(p₁ + p₂ + 4p₃))",
)
def _evaluate_three_arm_objective(settings: ClaimSettings) -> Evaluation:
    exact = derive_cached(load_three_arm())
    minima = [exact.D[pair.harder] for pair in exact.order]
    challengers = [label.split(" beats ")[1] for label in load_three_arm().scenario_labels]
    claimed = p2 * (p1 + 4 * p3) / (2 * (p1 + p2 + 4 * p3))
    return Evaluation.from_exact(
        set(challengers) == {"arm 1"} and minima and _are_equal(minima[0], claimed),
        f"min D = {format_expression(minima[0])}"
        if minima
        else "neither scenario always has the smaller D",
        latex=[f"D(p, {x}) = {sympy.latex(D)}" for x, D in enumerate(exact.D, 2)],
    )


@claim(
    "strict-order",
    "FWSP, case study",
    "The two scenarios have equal D at the single point (0, 1, 0). The strict order holds "
    "wherever p₁ + 4p₃ > 0, which is all that the argument needs.",
    claimed="D(p, 2) < D(p, 3) for all p",
    kind="erratum",
)
def _evaluate_strict_order(settings: ClaimSettings) -> Evaluation:
    second, third = derive_cached(load_three_arm()).D
    excess = sympy.factor(third - second)
    vertex_value = excess.subs({p1: 0, p2: 1, p3: 0})
    ratio = sympy.factor(excess / (p1 + 4 * p3) ** 2)
    # A positive number over a sum with every arm in it is positive on the whole simplex.
    weights = [sympy.expand(1 / ratio).diff(arm) for arm in ARMS]
    return Evaluation.from_exact(
        vertex_value == 0 and all(w.is_number and w > 0 for w in weights),
        f"the difference is {format_expression(excess)}, which is {vertex_value} at (0, 1, 0)",
        latex=[f"D(p, 3) - D(p, 2) = {sympy.latex(excess)}"],
    )


@claim(
    "three-arm-gradient",
    "FWSP, case study",
    "The gradient of the scenario with the smaller D has a closed form.",
    claimed="(p₂², (p₁ + 4p₃)², 4p₂²) / (2(p₁ + p₂ + 4p₃)²)",
)
def _evaluate_three_arm_gradient(settings: ClaimSettings) -> Evaluation:
    gradient, scale = derive_cached(load_three_arm()).gradients[0], 2 * (p1 + p2 + 4 * p3) ** 2
    claimed = [p2**2 / scale, (p1 + 4 * p3) ** 2 / scale, 4 * p2**2 / scale]
    return Evaluation.from_exact(
        all(map(_are_equal, gradient, claimed)),
        format_expression(
            f"{tuple(sympy.factor(slope * scale) for slope in gradient)} / ({scale})"
        ),
        latex=[rf"\nabla_p D(p, 2) = {_format_latex_tuple(gradient)}"],
    )


@claim(
    "three-arm-optimum",
    "FWSP, case study (ii)",
    "The optimal allocation is unique, and never samples the best arm.",
    claimed="p* = (0, 2/3, 1/3)",
)
def _evaluate_three_arm_optimum(settings: ClaimSettings) -> Evaluation:
    exact = derive_cached(load_three_arm())
    g = exact.gradient_at_optimum
    curvature = sympy.factor(exact.D[0].subs({p1: 0, p3: 1 - p2}).diff(p2, 2))
    is_unique = g[0] < g[1] and sympy.factor(curvature.subs(p2, 1 / (1 + p3))).is_negative
    return Evaluation.from_exact(
        exact.p == PAPER_OPTIMUM and exact.mu == [1, 0] and is_unique,
        f"p* = {tuple(exact.p)}, μ* = {tuple(exact.mu)} and F* = {exact.value}",
        "The optimality conditions hold exactly. Arm 1's gradient is strictly below the maximum, "
        "so no optimum uses it, and along the remaining edge D(p, 2) is strictly concave.",
        figures={"three-arm-optimum": PlotCall("plot_solution", (solve(load_three_arm()),))},
        latex=[
            f"p^* = {_format_latex_tuple(exact.p)}, \\quad F^* = {sympy.latex(exact.value)}",
            rf"\nabla_p F(p^*, \mu^*) = {_format_latex_tuple(g)}",
            rf"\frac{{d^2}}{{dp_2^2}} D((0, p_2, 1 - p_2), 2) = {sympy.latex(curvature)}",
        ],
    )


@claim(
    "three-arm-tie",
    "FWSP, case study",
    "With no weight on arm 1, the tie between the gradients of arms 2 and 3 fixes the optimum.",
    claimed="(p₁ + 4p₃)² = 4p₂² gives (0, 2/3, 1/3)",
)
def _evaluate_three_arm_tie(settings: ClaimSettings) -> Evaluation:
    _, second, third = derive_cached(load_three_arm()).gradients[0]
    condition = sympy.numer(sympy.factor(second - third))
    roots = sympy.solve([condition.subs(p1, 0), p2 + p3 - 1], [p2, p3], dict=True)
    points = [(0, root[p2], root[p3]) for root in roots]
    is_proportional = sympy.cancel(condition / ((p1 + 4 * p3) ** 2 - 4 * p2**2)).is_number
    return Evaluation.from_exact(
        is_proportional and points == [tuple(PAPER_OPTIMUM)],
        f"{format_expression(condition)} = 0 gives {' and '.join(map(str, points))}",
    )


@claim(
    "footnote-2",
    "FWSP, case study and footnote 2",
    "Arm 3 is collinear with arm 1 but longer, so it is the more informative, and the greedy step "
    "never prefers arm 1.",
    claimed="arm 3's gradient is 4 times arm 1's",
)
def _evaluate_footnote_2(settings: ClaimSettings) -> Evaluation:
    rows = derive_cached(load_three_arm()).gradients
    ratios = [sympy.cancel(row[2] / row[0]) for row in rows]
    return Evaluation.from_exact(
        all(ratio == 4 for ratio in ratios) and all(row[0].is_positive for row in rows),
        f"the ratio is {ratios[0]} in D(p, 2) and {ratios[1]} in D(p, 3)",
        "The statement therefore holds for every μ, and not only at μ*.",
        figures={"three-arm-portrait": PlotCall("plot_phase_portrait", (load_three_arm(),))},
    )


@claim(
    "footnote-2-edge",
    "FWSP, footnote 2",
    "From p₂ = 0 the greedy step picks arm 2 only once μ₂ is large enough. The footnote's argument "
    "is for μ near μ*, which the skeptic soon reaches.",
    claimed="from p₂ = 0, arm 2 is picked",
    kind="clarification",
)
def _evaluate_footnote_2_edge(settings: ClaimSettings) -> Evaluation:
    mu2, exact = sympy.Symbol("mu2", real=True), derive_cached(load_three_arm())
    g = [sympy.cancel((mu2 * a + (1 - mu2) * b).subs(p2, 0)) for a, b in zip(*exact.gradients)]
    solution_set = sympy.reduce_inequalities(
        [g[1] > g[0], g[1] > g[2], mu2 >= 0, mu2 <= 1], mu2
    ).as_set()
    return Evaluation.from_exact(
        exact.mu[0] in solution_set and 0 not in solution_set,
        f"arm 2 is picked when μ₂ > {solution_set.inf}"
        if solution_set
        else "arm 2 is never picked",
        latex=[rf"\nabla_p F \big|_{{p_2 = 0}} = {_format_latex_tuple(g)}"],
    )
