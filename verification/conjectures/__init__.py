"""Inequalities along the flow: their language, their evaluation, and a search for violations."""
