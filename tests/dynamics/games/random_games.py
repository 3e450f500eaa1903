"""Seeded games of every model and task, half of them degenerate or badly scaled."""

import numpy as np

from dynamics import ProblemError, bandit, half_space_game, linear_bandit, matrix_game

PERTURBATION_SCALES = (0, 0, 0, 1e-15, 1e-12, 1e-9, 1e-6)


def draw_small_integers(random, shape):
    return random.integers(-2, 3, shape) + random.choice(PERTURBATION_SCALES) * random.normal(
        size=shape
    )


def draw_variances(random, count):
    return 10 ** random.uniform(-4, 4, count) if random.random() < 0.3 else None


def draw_task_keys(random, means):
    task = random.choice(["best-arm", "top-k", "threshold"])
    if task == "top-k":
        return {"task": task, "k": int(random.integers(1, max(2, len(means))))}
    if task == "threshold":
        return {"task": task, "threshold": random.uniform(means.min(), means.max()) + 1e-3}
    return {}


def draw_features(random, count, d):
    arms = random.normal(size=(count, d))
    match random.integers(8):
        case 0:
            return arms / np.linalg.norm(arms, axis=1, keepdims=True)
        case 1 | 2:
            return draw_small_integers(random, (count, d))
        case 3:  # Duplicate, mirrored, collinear and zero arms.
            return arms[random.integers(count, size=count)] * random.integers(-2, 3, (count, 1))
        case 4:
            return arms[:, : (d + 1) // 2] @ random.integers(-2, 3, ((d + 1) // 2, d))
    return arms


def draw_linear_game(random, max_size):
    count, d = random.integers(2, max_size), random.integers(1, 7)
    arms, targets = draw_features(random, count, d), None
    theta = random.normal(size=d) if random.random() < 0.6 else random.integers(-3, 4, d)
    theta = theta * random.choice([1, 1, 1e-8, 1e8])
    if random.random() < 0.3:
        targets = random.integers(-1, 2, (random.integers(2, 6), min(count, d))) @ arms[:d]
    keys = draw_task_keys(random, (arms if targets is None else targets) @ theta)
    return linear_bandit(
        arms, theta, targets=targets, variances=draw_variances(random, count), **keys
    )


def draw_half_space_game(random, max_size):
    count, d, scenarios = random.integers(2, max_size), random.integers(1, 6), random.integers(1, 9)
    arms, theta = draw_features(random, count, d), random.normal(size=d)
    normals = arms[random.integers(count, size=scenarios)]
    offsets = normals @ theta - random.choice([0.1, 1, 1], scenarios)
    return half_space_game(normals, offsets, arms=arms, theta=theta)


def draw_unstructured_game(random, max_size):
    count = random.integers(2, max_size)
    model = random.choice(["gaussian", "bernoulli", "poisson", "exponential"])
    means = random.random(count) if random.random() < 0.5 else random.integers(0, 6, count) / 5
    if random.random() < 0.3:
        means[0] = means[1] + random.choice([-1e-4, 1e-4])
    if model != "bernoulli":
        means = (means + (model == "exponential") * 0.01) * random.choice([1, 1, 1e-8, 1e8])
    variances = draw_variances(random, count) if model == "gaussian" else None
    return bandit(means, model, variances=variances, **draw_task_keys(random, means))


def draw_other_task_game(random, max_size):
    count = random.integers(2, max_size)
    keys = {"task": "beat-control", "control": int(random.integers(count)) + 1}
    if random.random() < 0.5:
        keys = {"task": "epsilon-best-arm", "epsilon": random.choice([1e-6, 0.1, 10])}
    keys["variances"] = draw_variances(random, count)
    if random.random() < 0.4:
        return bandit(draw_small_integers(random, count), **keys)
    d = random.integers(1, 7)
    return linear_bandit(draw_features(random, count, d), random.integers(-3, 4, d), **keys)


def draw_pareto_game(random, max_size):
    count, d = random.integers(2, max_size), random.integers(1, 4)
    means = random.normal(size=(count, d))
    if random.random() < 0.3:
        means = np.column_stack([random.permutation(count) for _ in range(d)])
    elif random.random() < 0.3:
        means = draw_small_integers(random, (count, d))
    return bandit(means, task="pareto", variances=draw_variances(random, d))


def draw_matrix_game(random, max_size):
    shape = random.integers(1, max_size, 2)
    payoff = (
        random.normal(size=shape) if random.random() < 0.4 else draw_small_integers(random, shape)
    )
    match random.integers(5):
        case 0:
            payoff = payoff[random.integers(shape[0], size=shape[0])]
        case 1:
            square = payoff[: shape.min(), : shape.min()]
            payoff = square - square.T
    return matrix_game(payoff * random.choice([1, 1, 1e-8, 1e8]))


GAME_GENERATORS = {
    "linear": draw_linear_game,
    "half-spaces": draw_half_space_game,
    "other tasks": draw_other_task_game,
    "unstructured": draw_unstructured_game,
    "pareto": draw_pareto_game,
    "matrix": draw_matrix_game,
}


def draw_game(kind, seed, max_size=12):
    """Draws with a tie that leaves the answer undefined are drawn again."""
    random = np.random.default_rng(seed)
    while True:
        try:
            return GAME_GENERATORS[kind](random, max_size)
        except ProblemError:
            continue
