"""The two parts of the Lyapunov function V, for best responses and for logit replies."""

import numpy as np

from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.games.oracle import Oracle, evaluate_scores_once


def compute_scores(game: Game, oracle: Oracle, z: Array, scores: Array) -> float:
    """Fill `scores` with (g, −D) at z = (p, μ), and return their relative rounding error."""
    K = game.n_arms
    rounding_error = evaluate_scores_once(oracle, z[:K], z[K:], scores[K:], scores[:K])
    game.raise_if_failed(oracle)
    scores[K:] *= -1
    return rounding_error


def compute_log_replies(scores: Array, temperature: float) -> Array:
    """Return log softmax(scores/temperature) along the last axis."""
    logits = (scores - scores.max(axis=-1, keepdims=True)) / temperature
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def compute_lyapunov_parts(game: Game, z: Array, temperature: float = 0.0) -> Array:
    """Return V_p and V_μ at each of the n rows of z = (p, μ), shape (n, 2)."""
    oracle, scores = game.remove_score_offsets().create_oracle(), np.empty(z.shape)
    for point, row in zip(np.ascontiguousarray(z, float), scores):
        compute_scores(game, oracle, point, row)
    sides = slice(game.n_arms), slice(game.n_arms, None)
    return np.column_stack([_compute_regret(z[:, s], scores[:, s], temperature) for s in sides])


def _compute_regret(weights: Array, scores: Array, temperature: float) -> Array:
    """Return one side's part of V, summed from nonnegative terms to keep its relative accuracy."""
    if not temperature:
        return (weights * (scores.max(axis=1, keepdims=True) - scores)).sum(axis=1)
    log_replies = compute_log_replies(scores, temperature)
    log_ratio = np.log(np.where(weights > 0, weights, 1)) - log_replies
    # The term z·log(z/w) − z + w of the divergence cancels where z is close to w.
    close_terms = weights * (log_ratio + np.expm1(-log_ratio.clip(-1, 1)))
    terms = weights * (log_ratio - 1) + np.exp(log_replies)
    return temperature * np.where((abs(log_ratio) < 1) & (weights > 0), close_terms, terms).sum(1)
