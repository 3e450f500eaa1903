from .certificates import Certificate, certify_game
from .conjectures.checking import check_conjecture
from .exact import Derivation, derive
from .report import Report, check
from .sweeps import Sweep, sweep
from .verdicts import Check

__all__ = [
    "Certificate",
    "Check",
    "Derivation",
    "Report",
    "Sweep",
    "certify_game",
    "check",
    "check_conjecture",
    "derive",
    "sweep",
]
