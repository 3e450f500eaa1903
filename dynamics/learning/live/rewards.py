"""The validation of the arms and rewards that a user records."""

from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.inputs import validate_array
from dynamics.learning.model import BanditModel

# Sums of the squares of larger rewards, or of the inverses of smaller ones, could overflow.
MAX_REWARD = 1e100


def validate_arm(arm: Any, arm_count: int, name: str = "arm") -> int:
    """Return `arm` as an index from 0 to `arm_count` − 1."""
    is_number = isinstance(arm, (int, float, np.integer, np.floating)) and not isinstance(arm, bool)
    if not (is_number and 0 <= arm < arm_count and arm == int(arm)):
        raise ProblemError(f"{name} must be an index from 0 to {arm_count - 1}, not {arm!r:.40}.")
    return int(arm)


def validate_reward(model: BanditModel, reward: Any) -> Array:
    """Return one reward as a table of shape (1, output_count)."""
    is_vector = model.output_count > 1 or isinstance(reward, (list, tuple)) or np.ndim(reward) == 1
    values = validate_array("reward", reward, int(is_vector)).reshape(1, -1)
    return _validate_support(model, values, "reward")


def validate_batch(model: BanditModel, arms: Any, rewards: Any) -> tuple[list[int], Array]:
    """Return the arms' indices, and their rewards as a table of shape (n, output_count)."""
    if not (np.iterable(arms) and np.iterable(rewards)):
        raise ProblemError("arms and rewards must be lists. For one reward, use record_reward.")
    indices = [validate_arm(arm, model.n_arms, f"arms[{row}]") for row, arm in enumerate(arms)]
    rewards = rewards if hasattr(rewards, "shape") else list(rewards)
    if len(rewards) != len(indices):
        raise ProblemError(f"arms has {len(indices)} entries, but rewards has {len(rewards)}.")
    if not indices:
        return [], np.empty((0, model.output_count))
    values = validate_array("rewards", rewards, 1 if model.output_count == 1 else 2)
    return indices, _validate_support(model, values.reshape(len(indices), -1), "rewards[{}]")


def _validate_support(model: BanditModel, values: Array, name: str) -> Array:
    """Return `values`, or raise for its first invalid row, whose index is formatted into `name`."""
    if values.shape[1] != model.output_count:
        raise ProblemError(
            f"{name.format(0)} has length {values.shape[1]}, but n_outputs is {model.output_count}."
        )
    family = model.family
    is_valid = family.is_valid_mean(values) & (np.abs(values) <= MAX_REWARD)
    if family.is_discrete:
        is_valid &= values == np.floor(values)
    if not (allows_zero := family.is_valid_mean(np.zeros(1))[0]):
        is_valid &= np.abs(values) >= 1 / MAX_REWARD
    if is_valid.all():
        return values
    row, column = np.argwhere(~is_valid)[0]
    value = values[row, column]
    expected = "a whole number, " * family.is_discrete + family.range_description
    if abs(value) > MAX_REWARD or not (allows_zero or value <= 0):
        expected = f"between {0 if allows_zero else 1 / MAX_REWARD:g} and {MAX_REWARD:g} in size"
    raise ProblemError(
        f"{name.format(row)} is {value}, but each {family.name} reward must be {expected}."
    )
