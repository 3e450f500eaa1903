"""A constant added to every formula changes no strategy."""

import pytest

import fwsp


@pytest.mark.parametrize("offset", ["1e13", "-1e9", "1e12*pi"])
def test_every_algorithm_finds_the_optimum_of_the_unshifted_game(offset):
    game = fwsp.formula_game([f"{offset} + 2*p1", f"p2 + {offset}"], 2)
    assert fwsp.solve(game).p == pytest.approx([1 / 3, 2 / 3], abs=1e-9)
    assert fwsp.iterate(game, 10**5).p[-1] == pytest.approx([1 / 3, 2 / 3], abs=1e-2)
    assert fwsp.integrate(game, at=[6]).p[-1] == pytest.approx([1 / 3, 2 / 3], abs=1e-2)
    assert game.V([0.5, 0.5], [0.5, 0.5]) == pytest.approx(0.5)
