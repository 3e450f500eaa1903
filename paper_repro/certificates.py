"""The certificates of the exact values that the claims use."""

from collections.abc import Callable, Iterable
from pathlib import Path

import dynamics
from dynamics.games.game import Game
from paper_repro.instances import create_equal_gaps_bandit, load_three_arm
from verification.certificates import certify_game

# For each directory, the game and the claims that use its value.
CERTIFIED_GAMES: dict[str, tuple[Callable[[], Game], tuple[str, ...]]] = {
    "three-arm": (load_three_arm, ("three-arm-optimum",)),
    "equal-gaps": (
        lambda: create_equal_gaps_bandit(2),
        ("kink", "strict-minimax", "mixed-minimax"),
    ),
    "equal-gaps-one-scenario": (
        lambda: dynamics.half_space_game([[1, -1, 0]], [0], means=[1, 0, 0]),
        ("strict-minimax",),
    ),
}


def write_certificates(claim_names: Iterable[str], output_directory: Path) -> dict[str, list[str]]:
    """Write the certificates that these claims use, and describe those of each claim."""
    descriptions: dict[str, list[str]] = {name: [] for name in claim_names}
    for directory, (create_game, names) in CERTIFIED_GAMES.items():
        if selected := descriptions.keys() & names:
            certificate = certify_game(create_game())
            certificate.write(output_directory / "certificates" / directory)
            for name in selected:
                descriptions[name] += [
                    f"certificates/{directory}: {s}" for s in certificate.statements
                ]
    return descriptions
