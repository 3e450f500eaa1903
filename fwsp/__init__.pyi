from dynamics import *  # noqa: F403
from figures import *  # noqa: F403
from verification import *  # noqa: F403
