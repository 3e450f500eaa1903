"""Games whose D is a Python function."""
