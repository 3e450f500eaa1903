"""The exact data of a polyhedral game: the reward model, and one polyhedron for each scenario.

The variables z are the coordinates of an instance in which the inner problem is convex:

===========================  ==================================================================
Means of unstructured arms   z[i·L + l] is the mean of output l of arm i, for L outputs
Exponential rewards          the same, but z is the rate 1/mean
Linear and logistic models   z is θ
===========================  ==================================================================

Exact arrays have dtype object and hold `Fraction`.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from dynamics.arrays import Array


class Row(NamedTuple):
    """The inequality Σ coefficient·z[variable] ≤ bound."""

    terms: tuple[tuple[int, Fraction], ...]
    """At least one (variable, nonzero coefficient), with distinct 0-based variables."""
    bound: Fraction


class Polyhedra(NamedTuple):
    """Scenario x is the set of z that satisfy `shared_rows` and `scenario_rows[x]`.

    Each scenario must exclude the truth and contain an instance at a finite divergence from it.
    Rows may be redundant, and an equality is two rows. The range of the family is implied.
    """

    shared_rows: Sequence[Row]
    """The rows of every scenario, which the truth satisfies."""
    scenario_rows: Sequence[Sequence[Row]]
    labels: Sequence[str]
    is_exact: bool = True
    """False if an irrational number, such as a logit, was rounded to 50 significant digits."""


class RewardModel(NamedTuple):
    """The distribution of each arm's rewards, as a function of z."""

    family: str
    """One of "gaussian", "bernoulli", "poisson" and "exponential". With `arms`, "gaussian" is the
    linear model and "bernoulli" the logistic one."""
    truth: Array
    """The exact z of the true instance, of shape (n,)."""
    variances: Array
    """Exact, of shape (K, L). Ones, unless the family is Gaussian. With `arms`, L is 1."""
    costs: Array
    """The exact cost of a sample of each arm, of shape (K,)."""
    arms: Array | None = None
    """The exact features, of shape (K, n), of a linear or logistic model."""
    is_exact: bool = True
    """False if an irrational number was rounded to 50 significant digits."""
    is_in_means: bool = False
    """Whether z holds exponential means instead of rates. Each row must be convex in the rates."""
