"""The order and the titles under which the page presents the claims."""

THEOREMS = ("theorem-1", "theorem-2", "theorem-3")

# Each chapter follows a part of the papers, and maps the name of each claim to its title.
CHAPTERS = {
    "The game": {
        "scenarios": "The alternatives reduce to finitely many scenarios",
        "information-balance": "Independent arms balance the evidence at the optimum",
        "concavity": "Each D is concave",
        "kink": "The objective min D has kinks",
        "vanilla-stalls": "Frank–Wolfe alone can stall",
        "strict-minimax": "There is no pure equilibrium",
        "mixed-minimax": "There is a mixed equilibrium",
    },
    "Self-play": {
        "greedy-steps": "Each step is towards one arm and one scenario",
        "nash-equilibrium": "Both players reach the equilibrium",
        "tie-breaking": "Ties can be broken by any rule",
    },
    "The three-arm example": {
        "three-arm-objective": "The objective is one rational function",
        "three-arm-optimum": "The optimum never samples the best arm",
        "balance-fails": "The evidence is not balanced",
        "thompson-and-top-two": "Thompson sampling and top-two are inefficient",
        "top-two-balance": "Top-two does balance the evidence on independent arms",
        "three-arm-gradient": "The gradient has a closed form",
        "footnote-2": "The greedy step never prefers the best arm",
        "three-arm-tie": "A tie between two gradients fixes the optimum",
        "three-arm-iterates": "The iterates reach the optimum",
        "three-arm-path": "The flow has a closed form",
    },
    "The main result and the learner": {
        "theorem-1": "Theorem 1: the iterates converge in value",
        "algorithm-1": "Algorithm 1 learns the optimal allocation",
    },
    "The proof": {
        "tracking": "The iterates track the flow",
        "boundary": "D need not be differentiable on the boundary",
        "inclusion": "The flow exists, and follows best responses",
        "lyapunov-identity": "An identity for dV/dt",
        "theorem-2": "Theorem 2: V decays exponentially",
        "certificates": "V bounds the duality gap",
        "theorem-3": "Theorem 3: the duality gap vanishes",
    },
    "The PEPS poster": {
        "poster-saddle": "A randomised skeptic gives a saddle point",
        "peps-design": "The weights of PEPS tend to the optimal allocation",
        "peps-exponent": "The error of PEPS falls at the optimal rate",
        "poster-hard-instance": "PEPS beats Thompson sampling on Soare's instance",
        "poster-top-k": "PEPS beats Thompson sampling on top-k",
    },
    "Comparisons with published numbers": {
        "published-stopping-times": "Stopping times of Track-and-Stop and LinGame",
    },
    "Errata": {
        "means-in-the-formula": "D is printed with μ in place of the means",
        "strict-order": "A strict inequality has one exception",
        "poster-exponent": "The poster's exponent lacks a factor ½",
    },
    "Clarifications": {
        "first-step": "The steps must be counted from n₀ ≥ 1",
        "order-of-moves": "The players may move together or in turn",
        "vanilla-on-three-arms": "Frank–Wolfe alone does solve the three-arm example",
        "footnote-1": "Top-two reaches its limit slowly",
        "footnote-2-edge": "Footnote 2 needs μ near its limit",
        "scope-of-the-theorems": "The theorems need a concave, smooth D",
        "algorithm-1-resampling": "The draw from Alt cannot be made by rejection",
        "algorithm-1-skeptic": "The skeptic needs a weight for each leader and challenger",
        "poster-pull": "Only one of the poster's two sampling rules is optimal",
        "poster-rate": "The constant in the learning rate matters",
    },
}
TITLES = {name: title for chapter in CHAPTERS.values() for name, title in chapter.items()}
