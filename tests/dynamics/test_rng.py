import numpy as np
import pytest
from scipy import stats

from dynamics._jit import compiled
from dynamics.rng import (
    create_rng,
    exp_negative,
    propose_normal_tail,
    sample_gamma,
    sample_normal,
    sample_uniform,
)


@compiled
def fill_samples(rng, parameter, out):
    count = out.shape[1]
    for i in range(count):
        out[0, i] = sample_uniform(rng)
    for i in range(count):
        out[1, i], out[2, i] = sample_normal(rng), propose_normal_tail(rng, parameter)
        out[3, i] = sample_gamma(rng, 1 + parameter)


def sample_all(rng, parameter, count):
    out = np.empty((4, count))
    fill_samples(rng, parameter, out)
    return out


def test_uniform_draws_are_those_of_numpy():
    seed = np.random.SeedSequence(7)
    expected = np.random.Generator(np.random.SFC64(seed)).random(1000)
    assert np.array_equal(sample_all(create_rng(seed), 0.0, 1000)[0], expected)


@pytest.mark.parametrize("z", [0.0, 0.7, 5.0, 200.0])
def test_each_sampler_has_its_distribution(z):
    _, normals, overshoots, gammas = sample_all(create_rng(np.random.SeedSequence(1)), z, 50_000)
    beyond = np.exp(stats.norm.logsf(z + overshoots[overshoots >= 0]) - stats.norm.logsf(z))
    assert len(beyond) > 0.75 * len(overshoots)
    for probabilities in (stats.norm.cdf(normals), beyond, stats.gamma.cdf(gammas, 1 + z)):
        assert stats.kstest(probabilities, "uniform").pvalue > 1e-3


def test_normal_draws_fill_the_wedges_and_the_tail():
    normals = sample_all(create_rng(np.random.SeedSequence(2)), 0.0, 3_000_000)[1]
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 169), np.inf]
    expected = len(normals) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(normals, edges)[0], expected).pvalue > 1e-3


def test_exp_negative_is_the_exponential_until_that_is_negligible():
    u = np.linspace(-1, 49.99, 2000)
    assert [exp_negative(exponent) for exponent in u] == pytest.approx(np.exp(-u), rel=1e-13, abs=0)
    assert exp_negative(0.0) == 1 and exp_negative(50.0) == exp_negative(np.inf) == 0
