"""Claims on the update (4) and on the vanilla Frank–Wolfe method."""

import numpy as np

from dynamics import iterate, linear_bandit, solve
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import create_equal_gaps_bandit, load_example_games, load_three_arm


@claim(
    "vanilla-stalls",
    "FWSP, before equation (2)",
    "Frank–Wolfe applied to min D alone can miss the optimum even for unstructured arms, where "
    "self-play reaches it.",
    claimed="vanilla Frank–Wolfe stays below F*",
)
def _evaluate_vanilla_stalls(settings: ClaimSettings) -> Evaluation:
    game, steps = create_equal_gaps_bandit(9), settings.select_size(10**6, 10**8)
    solution, vanilla = solve(game), iterate(game, steps, rule="vanilla")
    value, runs = solution.value, {"FWSP": iterate(game, steps), "vanilla": vanilla}
    late_efficiency = vanilla.min_D[vanilla.n >= vanilla.n[-1] / 100] / value
    efficiency = runs["FWSP"].min_D[-1] / value
    return Evaluation.from_limit(
        late_efficiency.max() < 0.9 and np.ptp(late_efficiency) < 0.01 and efficiency > 0.999,
        f"it stays at {vanilla.min_D[-1]:.5f}, against F* = {value:.5f}; "
        f"FWSP reaches {efficiency:.2%} of F*",
        f"Gaussian means (1, 0 nine times), for {steps:,} steps. The vanilla rule gives the best "
        f"arm {vanilla.p[-1, 0]:.1%} of the samples, where the optimum gives it "
        f"{solution.p[0]:.1%}.",
        figures={"vanilla-stalls": PlotCall("plot_value", (runs, value))},
    )


@claim(
    "vanilla-on-three-arms",
    "FWSP, case study",
    "The three-arm example separates FWSP from Thompson sampling, not from vanilla Frank–Wolfe. "
    "One scenario always has the smallest D, so min D is smooth and the vanilla method succeeds.",
    claimed="no claim is made for this example",
    kind="clarification",
)
def _evaluate_vanilla_on_three_arms(settings: ClaimSettings) -> Evaluation:
    run = iterate(load_three_arm(), settings.select_size(10**5, 10**7), rule="vanilla")
    efficiency = run.min_D[-1] / solve(load_three_arm()).value
    return Evaluation.from_limit(efficiency > 0.999, f"it reaches {efficiency:.3%} of F*")


@claim(
    "greedy-steps",
    "FWSP, equation (4)",
    "Each Frank–Wolfe subproblem is solved by one vertex: the arm of largest gradient, and the "
    "scenario of least D. So p records each arm's fraction of the pulls.",
    claimed="every step is towards a best vertex",
)
def _evaluate_greedy_steps(settings: ClaimSettings) -> Evaluation:
    steps, shortfall, vertex_error = settings.select_size(50, 2000), 0.0, 0.0
    for game in (games := load_example_games()).values():
        run = iterate(game, steps, checkpoints=steps + 1)
        q, nu = (np.diff(run.n[:, None] * rows, axis=0) for rows in (run.p, run.mu))
        vertex_error = np.abs(np.r_[q.max(axis=1), nu.max(axis=1)] - 1).max(initial=vertex_error)
        for p, mu, arm, scenario in zip(run.p, run.mu, q, nu):
            g, D = game.gradient(p, mu), game.D(p)
            shortfall = np.max([shortfall, 1 - arm @ g / g.max(), scenario @ D / D.min() - 1])
    return Evaluation.from_numerical(
        shortfall < 1e-9 and vertex_error < 1e-9,
        f"true of {steps * len(games):,} steps, to {max(shortfall, vertex_error):.0e}",
        f"The first {steps:,} steps in each of {len(games)} games, with scores recomputed "
        "independently.",
    )


@claim(
    "first-step",
    "FWSP, equation (4), Theorem 1 and Algorithm 1",
    "From n = 0 the first step has length 1 and ends at a vertex, where a linear bandit's matrix "
    "is singular and its gradient undefined. Counting from n₀ ≥ 1 keeps p in the interior.",
    claimed="the sequence starts at n = 0",
    kind="clarification",
)
def _evaluate_first_step(settings: ClaimSettings) -> Evaluation:
    game = load_three_arm()
    arms, (p, mu) = np.array(game.problem["arms"], dtype=float), game.start()
    vertex = np.eye(game.n_arms)[game.gradient(p, mu).argmax()]
    rank = np.linalg.matrix_rank(arms.T * vertex @ arms)
    run = iterate(game, 10**5, n0=1)
    converged = run.min_D[-1] > 0.999 * solve(game).value
    return Evaluation.from_numerical(
        rank < arms.shape[1] and run.p.min() > 0 and converged,
        f"from n = 0 the matrix has rank {rank} of {arms.shape[1]} after one step; "
        f"from n₀ = 1, min D reaches {run.min_D[-1]:.5f}",
        "The test requires that the run from n₀ = 1 stay in the interior, and end within 0.1% of "
        "F*.",
    )


@claim(
    "order-of-moves",
    "FWSP, equation (4) and Algorithm 1",
    "In (4) both players move simultaneously, while in Algorithm 1 the experimenter moves after "
    "the skeptic. Both converge, though not always equally fast, so iterate offers both.",
    claimed="both orders are used, and not compared",
    kind="clarification",
)
def _evaluate_order_of_moves(settings: ClaimSettings) -> Evaluation:
    game = linear_bandit([[0, 0], [1, 0], [0, 1]], [-1, -2])
    steps = settings.select_size(10**7, 10**8)
    runs = {rule: iterate(game, steps, rule=rule) for rule in ("simultaneous", "alternating")}
    slow, fast = (
        np.polyfit(np.log(run.n[run.n > 1000]), np.log(run.V[run.n > 1000]), 1)[0]
        for run in runs.values()
    )
    return Evaluation.from_limit(
        abs(slow + 0.5) < 0.1 and abs(fast + 1) < 0.1,
        f"V falls like n^{slow:.2f} with simultaneous moves, and like n^{fast:.2f} with "
        "alternating moves",
        f"Arms (0, 0), (1, 0) and (0, 1), with θ = (−1, −2), for {steps:,} steps.",
        figures={"order-of-moves": PlotCall("plot_rates", (runs,))},
    )
