"""Check a certificate of fwsp. Usage: python checker.py certificate.json.

The exit status is 0 if every claim is established, and otherwise 1. The game is rebuilt from the
key "problem". All other content is an untrusted hint: a wrong one can only cause a rejection.
Arithmetic is exact, or on intervals rounded outward, and no text is run as code.

The allocation p is a probability vector over the arms, and F* = sup_p min_x D(p, x). For a bandit,
min_x D(p, x) is the infimum of sum_i p_i KL_i(z)/cost_i over the instances z that satisfy
"structure" and contradict the answer.
"""

from verification.certificates.checker import bandits, claims, concavity, conjectures, formulas

__all__ = ["bandits", "claims", "concavity", "conjectures", "formulas"]
