"""Games whose D is given by formulas."""
