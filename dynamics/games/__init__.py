"""Games: what the algorithms see of a problem."""
