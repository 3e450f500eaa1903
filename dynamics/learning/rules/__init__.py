"""Sampling rules. To add one, write a module here and add an entry to `LEARNERS`."""

from dynamics.learning.rules.eb_tc import EB_TC
from dynamics.learning.rules.fixed import ORACLE, UNIFORM
from dynamics.learning.rules.fws import FWS
from dynamics.learning.rules.fwsp import FWSP
from dynamics.learning.rules.lingame import LINGAME
from dynamics.learning.rules.lingape import LINGAPE
from dynamics.learning.rules.lucb import LUCB
from dynamics.learning.rules.peps import PEPS
from dynamics.learning.rules.rage import RAGE
from dynamics.learning.rules.successive_halving import SUCCESSIVE_HALVING
from dynamics.learning.rules.thompson import THOMPSON
from dynamics.learning.rules.top_two import TOP_TWO
from dynamics.learning.rules.top_two_ids import TOP_TWO_IDS
from dynamics.learning.rules.track_and_stop import TRACK_AND_STOP

LEARNERS = {
    "fwsp": FWSP,
    "peps": PEPS,
    "thompson": THOMPSON,
    "top-two": TOP_TWO,
    "track-and-stop": TRACK_AND_STOP,
    "fws": FWS,
    "lingame": LINGAME,
    "lingape": LINGAPE,
    "top-two-ids": TOP_TWO_IDS,
    "eb-tc": EB_TC,
    "lucb": LUCB,
    "rage": RAGE,
    "successive-halving": SUCCESSIVE_HALVING,
    "oracle": ORACLE,
    "uniform": UNIFORM,
}
