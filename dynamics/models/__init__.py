"""The models, one in each directory, and their registry. See `Game` for a model's contract."""
