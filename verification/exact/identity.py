"""The Lyapunov identity dV/dt + V = ṗᵀHṗ, for any F and any number of arms and scenarios.

At almost every time the selections q and ν attain the optima in V, so that by the envelope theorem
they may be held fixed while V is differentiated. V then involves F only on the plane
f(a, b) = F(p + a·ṗ, μ + b·μ̇), along which the state moves as a = b = τ. There q − p is
(1 − a)ṗ and ν − μ is (1 − b)μ̇, so no coordinates are needed.
"""

import sympy

IDENTITY = r"\frac{dV}{dt} + V = \dot{p}^\top \, \nabla^2_p F(p, \mu) \, \dot{p}"

a, b = sympy.symbols("a b", real=True)


def compute_lyapunov_remainder(f: sympy.Expr) -> sympy.Expr:
    """Return dV/dt + V at the origin of the plane, for F = f(a, b)."""
    V = (1 - a) * f.diff(a) - (1 - b) * f.diff(b)
    return sympy.expand(V.diff(a) + V.diff(b) + V).subs({a: 0, b: 0})


def create_general_payoff() -> sympy.Expr:
    """Return an arbitrary F that is linear in μ, as (2) is."""
    return sympy.Function("A")(a) + b * sympy.Function("B")(a)


def satisfies_identity(f: sympy.Expr) -> bool:
    """Return whether dV/dt + V is the second derivative of `f` along ṗ, which is ṗᵀHṗ."""
    return sympy.expand(compute_lyapunov_remainder(f) - f.diff(a, 2).subs({a: 0, b: 0})) == 0
