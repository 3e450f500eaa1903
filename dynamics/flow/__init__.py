"""An event-driven integrator for the flow, which is differential inclusion (5) of the paper.

With z = (p, μ) and w = (q, ν), the inclusion is ż = w − z, where q is supported on the arms of
maximum gradient g and ν on the scenarios of minimum D. A *mode* is an interval of time on which the
*active set*, the support of w, is constant. The integrator repeats three operations:

1. Select the active set, by solving a complementarity problem on the indices whose scores are tied.
2. Step along the mode. Inactive coordinates decay as e⁻ᵗ, and Newton's method finds the active ones
   that keep their scores tied, so there is no truncation error.
3. Locate the first event: an active weight or an inactive score gap, called a *guard*, reaches 0.

An implicit Euler step crosses a Zeno point, where switches accumulate, and a point where no mode
can be continued. Each step stores a *breakpoint*, from which any state is recomputed on demand.

Read the modules in this order. `constants` holds every threshold, grouped by the module using it.

- State: `point` (scores and gaps) and `ties` (the game linearised on the tied indices).
- Selection: `pivoting` (the complementarity solver) and `selection`.
- Steps: `active_set` (Newton's method), `cubic` (event location) and `stepping` (step control).
- Event loop: `breakpoints`, `state`, `implicit`, `zeno` and `driver`.
- Results: `replay` (dense output), `lyapunov`, `trajectory`, `accuracy`, `path` and `integrate`.
- For large sparse games: `sparse_ties` (linear algebra) and `long_steps` (the Zeno step sizes).
- At a positive temperature, `logit` replaces the event loop with an ODE solver.
"""

from dynamics.flow.integrate import integrate
from dynamics.flow.path import Mode, Path

__all__ = ["Mode", "Path", "integrate"]
