"""Random sampling for compiled code, from a generator state that belongs to one replication."""

import math

import numpy as np

from dynamics._jit import Struct, kernel, simd_kernel
from dynamics.arrays import Vector

# The ziggurat covers the normal density with layers of equal area, and a tail.
_LAYER_COUNT = 256
_TAIL_START = 3.6541528853610088
# A weight of e⁻⁵⁰ beside a weight of 1 is below the resolution of a 53-bit uniform draw.
_MAX_EXPONENT = 50.0
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


def _build_ziggurat() -> tuple[Vector, Vector]:
    """Return each layer's width and base height. The lowest layer includes the tail's area."""
    height = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    widths, heights = [area / height, _TAIL_START], [0.0, height]
    while len(widths) < _LAYER_COUNT:
        heights.append(heights[-1] + area / widths[-1])
        widths.append(math.sqrt(-2 * math.log(heights[-1])))
    return np.array([*widths, 0.0]), np.array([*heights, 1.0])


_WIDTHS, _HEIGHTS = _build_ziggurat()


class RngState(Struct):
    """The state of an SFC64 generator, which every sampling function advances."""

    a: int
    b: int
    c: int
    counter: int


def create_rng(seed: np.random.SeedSequence) -> RngState:
    """Create a generator with the same stream as `numpy.random.SFC64(seed)`."""
    a, b, c, counter = np.random.SFC64(seed).state["state"]["state"].view(np.int64).tolist()
    return RngState(a=a, b=b, c=c, counter=counter)


@kernel
def _sample_bits(rng: RngState) -> int:
    """Return 64 random bits. The masks turn signed shifts into unsigned ones."""
    b, c = rng.b, rng.c
    word = rng.a + b + rng.counter
    rng.counter += 1
    rng.a = b ^ ((b >> 11) & (2**53 - 1))
    rng.b = c + (c << 3)
    rng.c = ((c << 24) | ((c >> 40) & (2**24 - 1))) + word
    return word


@kernel
def sample_uniform(rng: RngState) -> float:
    """Sample uniformly from [0, 1)."""
    return ((_sample_bits(rng) >> 11) & (2**53 - 1)) * 2.0**-53


@kernel
def compute_tail_scale(z: float) -> float:
    """Return the mean of Robert's (1995) exponential proposal for a normal tail beyond z ≥ 0."""
    return 2 / (z + math.sqrt(z * z + 4))


@kernel
def propose_normal_tail(rng: RngState, z: float) -> float:
    """Return X − z for a standard normal X given X > z, or −1 if the proposal is rejected."""
    scale = compute_tail_scale(z)
    excess = -math.log(1 - sample_uniform(rng)) * scale
    cost, u = 0.5 * (excess - scale) * (excess - scale), sample_uniform(rng)
    return -1.0 if u > 1 - cost and u > math.exp(-cost) else excess


@kernel
def _sample_ziggurat_edge(rng: RngState, layer: int, x: float) -> float:
    """Finish a draw that may lie above the density. Return NaN if it is rejected."""
    if layer > 0:
        height = _HEIGHTS[layer] + sample_uniform(rng) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        return x if height < math.exp(-x * x / 2) else math.nan
    excess = -1.0
    while excess < 0:
        excess = propose_normal_tail(rng, _TAIL_START)
    return math.copysign(_TAIL_START + excess, x)


@kernel
def sample_normal(rng: RngState) -> float:
    """Sample a standard normal by the ziggurat method of Marsaglia and Tsang (2000)."""
    while True:
        word = _sample_bits(rng)
        layer = word & (_LAYER_COUNT - 1)
        x = (word >> 11) * 2.0**-52 * _WIDTHS[layer]
        if abs(x) >= _WIDTHS[layer + 1]:
            x = _sample_ziggurat_edge(rng, layer, x)
        if not math.isnan(x):
            return x


@kernel
def sample_gamma(rng: RngState, shape: float) -> float:
    """Sample Gamma(`shape`, 1), for `shape` ≥ 1, by the method of Marsaglia and Tsang (2000)."""
    offset = shape - 1 / 3
    scale = 1 / math.sqrt(9 * offset)
    while True:
        x, u = sample_normal(rng), sample_uniform(rng)
        cube = (1 + scale * x) * (1 + scale * x) * (1 + scale * x)
        if cube > 0 and (
            u < 1 - 0.0331 * x * x * x * x
            or math.log(u) < x * x / 2 + offset * (1 - cube + math.log(cube))
        ):
            return offset * cube


@kernel
def sample_categorical(rng: RngState, weights: Vector, total: float) -> int:
    """Sample an index in proportion to `weights`, whose sum is `total`."""
    remaining, index = sample_uniform(rng) * total, 0
    for i in range(len(weights)):
        if weights[i] > 0:
            index = i
            remaining -= weights[i]
            if remaining < 0:
                break
    return index


@simd_kernel
def exp_negative(u: float) -> float:
    """Return the sampling weight e⁻ᵘ for u ≥ −1, with relative error 1e-13, or 0 for u ≥ 50.

    It raises a series in u/256 to the power 256, which vectorises, unlike the C library's `exp`.
    """
    r, value = min(u, _MAX_EXPONENT) / -256, 0.0
    for power in range(len(_EXP_SERIES)):
        value = value * r + _EXP_SERIES[power]
    for _ in range(8):
        value *= value
    return value if u < _MAX_EXPONENT else 0.0
