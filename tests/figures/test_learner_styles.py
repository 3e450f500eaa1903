import pytest

from dynamics.learning.rules import LEARNERS
from figures.learners import (
    LEARNER_STYLES,
    format_learner_labels,
    get_learner_style,
    list_learner_styles,
)


def test_each_learner_has_its_own_name_colour_and_dashes():
    assert set(LEARNERS) <= set(LEARNER_STYLES)
    for column in zip(*LEARNER_STYLES.values()):
        assert len(set(column)) == len(LEARNER_STYLES)


@pytest.mark.parametrize(
    ("algorithms", "expected"),
    [
        (["peps (eta=0.31623)", "fwsp", "my_rule"], ["PEPS", "FWSP", "my_rule"]),
        (["peps (eta=0.31623)", "peps"], ["PEPS (η = 0.316)", "PEPS"]),
        (["peps (eta=0.31623)", "peps (eta=0.3162)"], ["PEPS (η = 0.31623)", "PEPS (η = 0.3162)"]),
        (["fws (a=1, b=2)", "fws (a=1, b=3)"], ["FWS (b = 2)", "FWS (b = 3)"]),
        (["rage", "rage"], ["RAGE (1)", "RAGE (2)"]),
        (["$5 (a)", "$5 (b)"], [r"\$5 (a)", r"\$5 (b)"]),
    ],
)
def test_labels_show_only_the_options_that_distinguish_studies(algorithms, expected):
    assert format_learner_labels(algorithms) == expected


def test_a_style_depends_on_neither_order_nor_options():
    algorithms = ["my_rule", "peps (eta=2)", "fwsp"]
    assert list_learner_styles(algorithms) == list_learner_styles(algorithms[::-1])[::-1]
    plain, variant = list_learner_styles(["peps", "peps (eta=2)"])
    assert plain == get_learner_style("peps (eta=2)") != variant
    assert variant.items() > plain.items()
