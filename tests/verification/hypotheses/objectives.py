"""Objectives whose concavity and smoothness are known by hand, with the verdicts they must get."""

from typing import NamedTuple


class Case(NamedTuple):
    formula: str
    n_arms: int
    concavity: str
    smoothness: str


PAIR = "p1*p2/(p1 + p2)"
BASE = "sqrt(p1) + sqrt(p2) + sqrt(p3)"
DISTANCE = "((p1 - 0.213)^2 + (p2 - 0.431)^2)"
ARMS = range(1, 51)

SOUND = {
    "constant": Case("3", 2, "proved", "proved"),
    "one-arm": Case("p1^2", 1, "proved", "proved"),
    "linear": Case("p1 - 2*p2", 3, "proved", "proved"),
    "pair": Case(PAIR, 3, "proved", "proved"),
    "root-of-pair": Case(f"sqrt({PAIR})", 3, "proved", "proved"),
    "log-of-pair": Case(f"log(1 + 5*{PAIR})", 3, "proved", "proved"),
    "saturating": Case(f"1 - exp(-10*{PAIR})", 3, "proved", "proved"),
    "entropy": Case("-p1*log(p1) - p2*log(p2) - p3*log(p3)", 3, "proved", "proved"),
    "binary-entropy": Case("-p1*log(p1) - (1 - p1)*log(1 - p1)", 3, "proved", "proved"),
    "geometric": Case("(p1*p2*p3)^(1/3)", 3, "proved", "proved"),
    "cobb-douglas": Case("(12*p1)^0.623456789*p2^0.3", 3, "proved", "proved"),
    "power-mean": Case("(sqrt(p1) + 2*sqrt(p2))^2", 3, "proved", "proved"),
    "soft-min": Case("-log(exp(-9*p1) + exp(-9*p2) + exp(-9*p3))", 3, "proved", "proved"),
    "norm": Case("-sqrt(p1^2 + p2^2 + p3^2)", 3, "proved", "proved"),
    "d-optimal": Case("log(p1*p2 + p1*p3 + p2*p3)", 3, "proved", "proved"),
    "a-optimal": Case("-(p1 + p2 + 2*p3)/(p1*p2 + p1*p3 + p2*p3)", 3, "proved", "proved"),
    "bernoulli": Case(
        "p1*(0.6*log(0.6*(p1+p2)/(0.6*p1+0.3*p2)) + 0.4*log(0.4*(p1+p2)/(0.4*p1+0.7*p2)))"
        "+ p2*(0.3*log(0.3*(p1+p2)/(0.6*p1+0.3*p2)) + 0.7*log(0.7*(p1+p2)/(0.4*p1+0.7*p2)))",
        4, "proved", "proved",
    ),
    "fifty-arms": Case(f"1/({'+'.join(f'{i}/p{i}' for i in ARMS)})", 50, "proved", "proved"),
    "only-on-simplex": Case("p1*p2", 2, "proved", "proved"),
    "only-on-simplex-3": Case("p1*p2 + p2*p3 + p1*p3", 3, "proved", "proved"),
    "convex-off-simplex": Case("(p1 + p2 + p3)^2 - p1^2", 3, "proved", "proved"),
    "cubic-on-simplex": Case("p1^3 - 3*p1^2", 2, "proved", "proved"),
    "erf": Case("erf(3*sqrt(p1))", 2, "proved", "proved"),
    "idle-abs": Case("abs(p1 - 2) + sqrt(p2)", 3, "proved", "proved"),
    "idle-min": Case(f"min({PAIR}, p1)", 3, "proved", "proved"),
    "idle-max": Case("max(sqrt(p1), -p2)", 3, "proved", "proved"),
    "hinge-squared": Case("p1 - max(p1 - p2, 0)^2", 3, "proved", "proved"),
    "abs-to-a-power": Case("-abs(p1 - p2)^1.001", 3, "proved", "proved"),
    "smoothed-kink": Case("-sqrt((p1 - p2)^2 + 1e-40)", 3, "proved", "proved"),
    "signed-square": Case("(p1 - p2)*abs(p1 - p2) - 2*(p1 - p2)^2", 3, "holds", "proved"),
    "huber": Case("min(p1, 0.3)^2 - 0.6*min(p1, 0.3) - 2*p1^2", 3, "holds", "proved"),
    "kinks-cancel": Case("min(p1, p2) + abs(p1 - p2)/2", 3, "holds", "proved"),
    "mild-bump": Case(f"{BASE} + 1e-9*exp(-1e6*{DISTANCE})", 3, "holds", "proved"),
    "logarithmic-mean": Case("(p1 - p2)/(log(p1) - log(p2))", 3, "inconclusive", "refuted"),
    "logistic": Case(f"1/(1 + exp(-5*{PAIR}))", 3, "proved", "proved"),
    "log-of-power": Case(f"log(1 + erf(8*sqrt({PAIR}) - 2))", 3, "proved", "proved"),
    "root-times-power": Case(f"sqrt({PAIR})*(1 - exp(-p3))^0.3", 3, "proved", "proved"),
    "abs-cubed": Case("-abs(p1 - p2)^3", 3, "proved", "proved"),
    "hidden-power": Case("-(p1^2 - 0.6*p1 + 0.09)^0.75", 2, "proved", "proved"),
    "touching-branches": Case("min(sqrt(p1), 0.25 + p1)", 2, "proved", "inconclusive"),
}  # fmt: skip

UNSOUND = {
    "product": Case("p1*p2", 3, "refuted", "proved"),
    "barely-convex": Case("p1^1.000000001", 2, "refuted", "proved"),
    "too-much-power": Case("p1^0.5*p2^0.500001", 3, "refuted", "proved"),
    "faint": Case(f"{PAIR} + 1e-12*p3^2", 3, "refuted", "proved"),
    "very-faint": Case(f"{PAIR} + 1e-40*p3^2", 3, "refuted", "proved"),
    "narrow-bump": Case(f"{BASE} + 1e-9*exp(-1e12*{DISTANCE})", 3, "refuted", "proved"),
    "narrow-dip": Case(f"{BASE} - 1e-9/(1 + 1e12*{DISTANCE})", 3, "refuted", "proved"),
    "bump-in-six": Case(
        "log(p1*p2*p3*p4*p5*p6) + 1e-5*exp(-1e8*((p1 - 0.1)^2 + (p2 - 0.2)^2 + (p3 - 0.3)^2"
        "+ (p4 - 0.15)^2 + (p5 - 0.05)^2))", 6, "refuted", "proved",
    ),
    "sharp-step": Case(f"{BASE} + 1e-12*erf(1e8*(p1 - 0.37))", 3, "refuted", "proved"),
    "near-a-face": Case("sqrt(p1) - 1e-6*p1^0.25", 3, "refuted", "proved"),
    "very-near-a-face": Case("p1^2/(p1 + 1e-30) - p1^2 - p2^2", 3, "refuted", "proved"),
    "near-a-vertex": Case("p1^3 - 2.999999*p1^2", 3, "refuted", "proved"),
    "convex-kink": Case(f"{BASE} + 1e-9*abs(p1 - 2*p2)", 3, "refuted", "refuted"),
    "max": Case("max(p1, p2)", 3, "refuted", "refuted"),
    "min": Case("min(p1, 2*p2, 3*p3)", 3, "proved", "refuted"),
    "faint-kink": Case(f"{BASE} - 1e-30*abs(p1 - 0.3)", 3, "proved", "refuted"),
    "kink-near-a-face": Case("min(1e20*p1, 1 + p2)", 3, "proved", "refuted"),
    "kink-in-a-spot": Case(f"min(0, {DISTANCE} - 1e-12) - p3^2", 3, "refuted", "refuted"),
    "hidden-kink": Case("-sqrt(p1^2 - 2*p1*p2 + p2^2)", 3, "proved", "refuted"),
    "cone": Case(f"-sqrt{DISTANCE}", 3, "proved", "refuted"),
    "cusp": Case("-sqrt(abs(p1 - p2))", 3, "refuted", "refuted"),
    "pole": Case("1/(p1 - 0.4)", 3, "refuted", "refuted"),
    "jump": Case("(p1 - 0.4)/abs(p1 - 0.4)", 3, "refuted", "refuted"),
    "undefined": Case("log(p1 - 0.001)", 3, "inconclusive", "refuted"),
    "irrational-cone": Case("-sqrt((p1 - 1/pi)^2 + (p2 - 1/pi)^2)", 3, "proved", "inconclusive"),
    "shifted-logistic": Case("1/(1 + exp(0.001 - 5*p1))", 2, "refuted", "proved"),
    "power-with-a-floor": Case("log(1.001 + erf(8*p1 - 4))", 2, "refuted", "proved"),
    "not-a-norm": Case("-sqrt(p1^1.5 + p2^2)", 3, "refuted", "proved"),
    "root-times-too-much": Case(f"sqrt({PAIR})*p3^0.51", 4, "refuted", "proved"),
    "thin-strip": Case("-p1^4 + 1.2*p1^3 - 0.5399999999*p1^2 - p2^2", 3, "refuted", "proved"),
    "faint-along-rays": Case(f"{PAIR} + 1e-22*({PAIR})^2", 3, "refuted", "proved"),
    "bump-in-a-valley": Case(
        "log(p1*p2*p3*p4) + 1e-9*exp(-1e12*(100*(p1 - p2)^2 + (p2 - 2*p3)^2 + (p3 - 0.15)^2/100))",
        4, "refuted", "proved",
    ),
    "cone-in-six": Case(
        "-sqrt((p1 - p2)^2 + (p2 - p3)^2 + (p3 - p4)^2 + (p4 - 2*p5)^2 + (p5 - 3*p6)^2)",
        6, "proved", "refuted",
    ),
    "grazing-branches": Case("min(sqrt(p1), 0.2499999999999999999 + p1)", 2, "proved", "refuted"),
    "hidden-irrational-kink": Case("-sqrt(p1^4 - p1^2 + 0.25)", 2, "refuted", "refuted"),
}  # fmt: skip
