"""Reward families. To add one, write a module here and add an entry to `FAMILIES`."""

from dynamics.games.families.bernoulli import BERNOULLI
from dynamics.games.families.exponential import EXPONENTIAL
from dynamics.games.families.family import Family
from dynamics.games.families.gaussian import GAUSSIAN
from dynamics.games.families.poisson import POISSON

FAMILIES = {family.name: family for family in (GAUSSIAN, BERNOULLI, POISSON, EXPONENTIAL)}

__all__ = ["FAMILIES", "GAUSSIAN", "Family"]
