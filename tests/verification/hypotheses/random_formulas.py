"""Seeded random formulas, many of which are concave or nearly so."""

LEAVES = ("p1", "p2", "p3", "(p1 + 2*p2)", "(p2 + p3/2)", "(1 - p1)", "(p1 - p3)", "0.7", "2")
FORMS = (
    *("({} + {})", "({} + {})", "({} - {})", "({} * {})", "({} / {})", "1/(1/{} + 1/{})"),
    *("sqrt({})", "sqrt({} * {})", "log({})", "log(1 + {})", "exp({})", "(1 - exp(-{}))"),
    *("erf({})", "({})^2", "({})^3", "({})^0.3", "({})^1.5", "({})^-0.5", "({})^({})", "(-{})"),
    *("abs({})", "min({}, {})", "max({}, {})"),
    *("(-sqrt(({})^2 + ({})^2))", "log(1 + erf({}))", "1/(1 + exp(-{}))", "(-abs({})^3)"),
)


def sample_formula(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return str(rng.choice(LEAVES))
    form = str(rng.choice(FORMS))
    return form.format(*(sample_formula(rng, depth - 1) for _ in range(form.count("{}"))))
