"""The choice among several correct answers, which a learner reviews at geometric intervals.

It selects the correct answer of the estimate with the largest F*. The incumbent stays unless
another exceeds it by a margin that vanishes more slowly than the estimation error, so the choice
settles, even between answers with equal T*.
"""

import math
from typing import TYPE_CHECKING

from dynamics.games.answers import has_bound_below
from dynamics.learning.answers import AnswerState, update_answer
from dynamics.learning.catalog.cache import get_cache
from dynamics.learning.posteriors.state import PosteriorState

if TYPE_CHECKING:
    from dynamics.learning.catalog.model import AnswerKey, CatalogModel

REVIEW_INTERVAL_GROWTH = 1.5
MAX_CONTENDERS = 8
# The relative margin is MARGIN_SCALE·(1 + t·F*)^(−MARGIN_EXPONENT), with t in units of cost.
MARGIN_SCALE, MARGIN_EXPONENT = 0.2, 1 / 6


def review_answers(
    model: "CatalogModel", posterior: PosteriorState, recommended: AnswerState
) -> int:
    """Set the contenders of the leader and of `recommended`, and return the next review's round."""
    update_answer(posterior.leader, posterior.estimate)
    keys, incumbent = (
        model.find_answers(posterior.leader.values),
        get_cache(recommended).contenders[:1],
    )
    if model.pinned_answer in keys:
        keys = [model.pinned_answer]
    keys = list(dict.fromkeys([key for key in incumbent if key in keys] + keys))[:MAX_CONTENDERS]
    if len(keys) > 1:
        keys.insert(0, keys.pop(_select_answer(model, posterior, keys, keys[:1] == incumbent)))
    for answer in (posterior.leader, recommended):
        get_cache(answer).set_contenders(keys)
    return math.ceil(REVIEW_INTERVAL_GROWTH * posterior.t)


def _select_answer(
    model: "CatalogModel", posterior: PosteriorState, keys: "list[AnswerKey]", has_incumbent: bool
) -> int:
    """Return the index of the key with the largest F*. An incumbent is the first key."""
    from dynamics.equilibrium import solve

    best_index, cutoff = 0, 0.0
    for index, key in enumerate(keys):
        game = model.build_answer_game(posterior.leader.values, key)
        if game is None or has_bound_below(game, cutoff) or (value := solve(game).value) <= cutoff:
            continue
        best_index, cutoff = index, value
        if index == 0 and has_incumbent:
            evidence = value * float(posterior.counts @ model.costs)
            cutoff *= 1 + MARGIN_SCALE * (1 + evidence) ** -MARGIN_EXPONENT
    return best_index
