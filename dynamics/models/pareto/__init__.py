"""Pareto-set identification with Gaussian vector rewards."""
