"""Bandits with independent arms, of any reward family."""
