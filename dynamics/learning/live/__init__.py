"""Experiments on the rewards that a user supplies, with the rules of the simulations."""
