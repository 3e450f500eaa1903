"""Bilinear games, given by a payoff matrix."""
