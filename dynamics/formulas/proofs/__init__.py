"""Exact proofs about a formula. Each may be inconclusive, but none may give a false result."""
