"""Gaussian linear bandits."""
