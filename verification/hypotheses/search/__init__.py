"""Searches for a violation in floating point. For a formula, ball arithmetic confirms it."""
