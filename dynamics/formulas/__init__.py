"""Users' expressions: parsing, compiled evaluation, ball arithmetic and proofs."""
