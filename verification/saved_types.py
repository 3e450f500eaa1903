"""The module that registers each of this package's tags, imported when a file holds the tag."""

MODULES = {
    "report": "verification.report",
    "derivation": "verification.exact.derivation",
    "piece": "verification.exact.derivation",
    "dominance": "verification.exact.derivation",
    "check": "verification.verdicts",
    "certificate": "verification.certificates.certifying",
    "sweep": "verification.sweeps.result",
    "support-change": "verification.sweeps.result",
}
