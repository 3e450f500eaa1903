"""The theorems' conclusions, each checked on computed paths and runs."""

from verification.conclusions.context import CheckContext
from verification.conclusions.duality_gap import check_duality_gap
from verification.conclusions.game_value import check_game_value
from verification.conclusions.lyapunov import check_lyapunov
from verification.conclusions.tracking import check_tracking

CONCLUSIONS = {
    "lyapunov": check_lyapunov,
    "duality-gap": check_duality_gap,
    "game-value": check_game_value,
    "tracking": check_tracking,
}

__all__ = ["CONCLUSIONS", "CheckContext"]
