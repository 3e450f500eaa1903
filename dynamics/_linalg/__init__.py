"""Compiled vector kernels and small factorisations."""
