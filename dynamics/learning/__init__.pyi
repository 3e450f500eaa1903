from .comparison import LearnerComparison, compare_learners
from .experiment import learn
from .intervals import Curve
from .plugins import View
from .rules import LEARNERS
from .stopping import THRESHOLDS
from .study import Study
from .tables import comparison_table

__all__ = [
    "LEARNERS",
    "THRESHOLDS",
    "Curve",
    "LearnerComparison",
    "Study",
    "View",
    "compare_learners",
    "comparison_table",
    "learn",
]
