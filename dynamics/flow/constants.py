"""The integrator's thresholds and limits, grouped by the module that chiefly uses them.

Most values are empirical: after changing one, run `python -m tests.dynamics.flow.sweep`. Below, ε
is the relative rounding error of the scores, δw that of the weights, and σ = eʰ − 1 the size of a
step of duration h. A guard's margin is the least value of it that rounding cannot explain.
"""

# point
TIE_TOLERANCE_FACTOR = 300.0  # Scores within this many ε of the maximum are tied.
MIN_DENOMINATOR = 1e-300  # Prevents division by zero.

# ties
MAX_TIES = 2047  # Limits the size of the dense linear system.
MAX_JACOBIAN_ENTRY = 100.0  # Larger rows and columns, which a tiny pᵢ causes, are scaled down.
MAX_SMALL_SYSTEM = 16  # Sparsity is ignored up to this many ties.
DENSE_ROW_FRACTION = 0.25  # A row is dense if more than this fraction of it is non-zero.
MIN_CURVATURE = 1e-9  # Smaller entries of the scaled Hessian count as zero.
WEIGHT_ERROR_FACTOR = 30  # δw in units of ε divided by the minimum pivot.
MIN_WEIGHT_ERROR, MAX_WEIGHT_ERROR = 1e-10, 1e-4  # The range to which δw is clipped.

# sparse_ties
SCAN_BLOCK_SIZE = 32  # Entries of a dense row that are tested for zero together.

# pivoting
MAX_BLOCK_PIVOTS = 10  # Block pivots tried before the homotopy.
BASE_PIVOT_LIMIT, PIVOTS_PER_TIE = 50, 10  # The homotopy's limit is linear in the tie count.
COLD_SLACK_FACTOR = 4  # The slacks of a cold start, relative to the maximum residual.
GOLDEN_RATIO_CONJUGATE = 0.6180339887498949  # Its multiples modulo 1 perturb the starting point.

# selection
RIDGES = (1e-9, 1e-12, 1e-6)  # Tried in turn: which finds the support depends on the conditioning.
MAX_REPAIRS = 5  # Block pivots that may correct the support found with one ridge.
ZERO_WEIGHT_DIVISOR = 10  # A weight within δw divided by this of 0 counts as 0.
SLACK_TOLERANCE_FACTOR = 20  # A slack within this many δw of 0 counts as 0.

# active_set
MIN_OFFSET_FACTOR = 8  # An initial gap of at most this many ε is closed, not preserved.
MAX_NEWTON_STEPS = 14  # Iterations of the corrector.
NEWTON_TOLERANCE_FACTOR = 4  # The corrector converges at a residual of this many ε.
MIN_CHORD_REDUCTION = 300  # If the residual falls by a smaller factor, the Jacobian is updated.
MIN_NEWTON_REDUCTION = 2  # If it falls by a smaller factor than this, the corrector has stagnated.
STAGNATION_TOLERANCE_FACTOR = TIE_TOLERANCE_FACTOR / 4  # The residual then accepted, in ε.
SINGULAR_TOLERANCE = 1e-10  # The residual then accepted in a singular mode.
MAX_CHORD_RESIDUAL = 1e-4  # A larger initial residual updates the Jacobian immediately.
MAX_MASS_DECREASE = 0.75  # The fraction of pᵢ that one Newton step may remove.

# cubic
CUBIC_DEVIATION_BOUND = 0.2  # Bounds a cubic's distance from its chord, per unit of curvature.
CUBIC_MODEL_ERROR = 0.03  # The cubic's assumed error, per unit of curvature.
MAX_ROOT_ITERATIONS = 60  # Enough for bisection to reach machine precision.
ROOT_TOLERANCE = 1e-15  # Relative tolerance of the root.

# stepping
ANALYTIC_STEP_LIMITS = (1.0, 0.7)  # The maximum σ, and maximum relative growth of eᵗ·pᵢ per step.
NONSMOOTH_STEP_LIMITS = (0.025, 0.1)  # The same where H may jump, so that events are not missed.
MAX_UNEQUAL_SPEED_STEP = 0.25  # The maximum σ at unequal speeds, where no guard is linear in σ.
MAX_STEP_DURATION = 2.0  # Exceeds every step. Clipping the remaining time to it avoids overflow.
MAX_STEP_ATTEMPTS = 40  # Limits both retries of a step and consecutive steps towards one event.
GAP_MARGIN_FACTOR = TIE_TOLERANCE_FACTOR / 8  # The margin of a gap, in ε.
REDUCED_MARGIN = 0.15  # Margins by which a rising or tangent guard's threshold is lowered.
FULL_MARGIN_CUTOFF = 0.5  # A threshold lower than this many margins is lowered to a whole margin.
TANGENT_SLOPE = 1e-6  # A gap with a smaller relative slope may be tangent to zero.
MAX_UNDERSHOOTS = 8  # After this many steps end before their predicted event, steps grow.
UNDERSHOOT_GROWTH = 4  # The factor by which they then grow.
MAX_EXTRAPOLATION = 4  # The weights' quadratic model is valid for this many times its own step.
PREDICTOR_MASS_DIVISOR = 4  # The predictor removes at most a coordinate divided by this.
MIN_FIT_RATIO = 1 / 64  # A step this much shorter than the fitted one updates only the slopes.
SLOPE_MARGIN_DIVISOR = 50  # It does so if the weight changed by more than its margin over this.
MASS_FLOOR = 1e-3  # Nonlinearity is relative to a coordinate, or to this many σ if that is larger.
MAX_NONLINEARITY = 0.02  # A step whose weights are further from linear is rejected.
STEP_REDUCTION = 0.25  # The factor on σ after a rejection.
LOW_NONLINEARITY = 0.002  # Below this the step limit grows.
STEP_GROWTH = 3  # The factor by which it grows.
MONOTONICITY_MARGINS = 4  # An active mean weight may be negative by this many margins.
EVENT_TOLERANCE, MAX_EVENT_TOLERANCE = 0.04, 2.0  # The accuracy of event location, in margins.
LAST_STRICT_ATTEMPT = 4  # After this attempt, each retry doubles the event tolerance.

# breakpoints
BREAKPOINTS_PER_CHUNK, ENTRIES_PER_CHUNK = 2048, 2**16  # The capacity of the buffer.
MERGE_STEP_RATIO = 1 / 16  # A step this much shorter than the previous one is merged into it,
MERGE_MASS_DIVISOR = 1000  # unless it adds to some pᵢ more than pᵢ divided by this.

# state
MIN_LARGE_GAME_SIZE = 48  # Sparse games with this many indices use sparse factors and long steps.
HISTORY_LENGTH = 1024  # The number of recent modes whose start times are stored.
ZENO_STEP_FACTOR = 0.5  # The initial Zeno step, in units of `tolerance`.
MAX_ZENO_STEP_FACTOR = 3e-3  # The maximum Zeno step, in units of √tolerance.
LONG_ZENO_STEP_FACTOR, MAX_LONG_ZENO_STEP = 1.0, 1e-4  # The same for long steps, and its limit.
LONG_ZENO_STEP_GROWTH = 1.1  # The factor by which each long step exceeds the last.
PERTURBED_ZENO_FACTOR = 3.0  # The perturbed run's Zeno steps are this many times longer.
PERTURBED_OVERSHOOT = 0.5  # Its events occur this many margins past zero.

# implicit
MAX_LINEARIZATIONS = 16  # Newton iterations of an implicit step.
IMPLICIT_TOLERANCE_FACTOR = TIE_TOLERANCE_FACTOR / 2  # Its tolerance on active gaps, in ε.
IMPLICIT_RIDGE_FACTOR = 20  # Its ridge in units of ε/u, which must dominate rounding error.
MIN_IMPLICIT_RIDGE, MAX_IMPLICIT_RIDGE = 1e-13, 1e-3  # The range to which the ridge is clipped.
MAX_WEIGHT_SUM_RATIO = 2  # Pivoting has failed if a side's weight sum is this factor from 1.

# zeno
ZENO_STEP_GROWTH = 1.005  # Nested Zeno points have switches on every scale, so the step grows.
RECENT_MODE_COUNT = 8  # Indices active in this many recent modes are an implicit step's candidates.
IMPLICIT_STEP_REDUCTION = 1 / 8  # The factor on an implicit step that did not converge.
MIN_IMPLICIT_STEP = 1e-22  # No shorter Zeno step is tried.
MIN_STALL_STEP, MAX_STALL_STEP = 1e-15, 1e-3  # The range of the step out of a stall.
STALL_RECURRENCE_FACTOR = 8  # A stall within this many such steps of the last doubles the step.
EXPLICIT_FALLBACK_RATIO = 1 / 64  # If the step fails at this fraction, an explicit one is taken.
MIN_CYCLE_SPACING = 1e-5  # A cycle with switches closer than this, in units of e⁻ᵗ, may be ended.
DAMPED_CYCLE_FACTOR = 64  # Where H ≠ 0, it must first last this many times HISTORY_LENGTH modes.
CYCLE_STEP_FACTOR = 16  # The step that ends it, in mean intervals between switches.
MAX_EXPONENT = 100.0  # Times are clipped to this before exponentiation.

# driver
ACTIVE_TIE_FACTOR = 4  # The tie tolerance is this many times wider for indices that were active.
MAX_OFFSET_FACTOR = 8 * TIE_TOLERANCE_FACTOR  # A preserved gap above this many ε ends the mode.
NEGLIGIBLE_MASS = 1e-60  # Less inactive mass than this can cause no event.
ASYMPTOTIC_TIME = 100  # After this time, negligible inactive mass ends the run at any speed.
ASYMPTOTIC_FACTOR = 30  # Inactive mass has no measurable effect below this many ε per unit pivot.
REGULAR_PIVOT = 1e-6  # A mode is well conditioned if its minimum pivot exceeds this.
REGULAR_SPEED, SINGULAR_SPEED = 0.1, 10  # The asymptotic speed in δw, if it is and if it is not.
ARRIVAL_FACTOR = 100 * TIE_TOLERANCE_FACTOR  # V falling to 0 from this many ε is an arrival.
MIN_DISSIPATION = 1e-9  # A smaller relative −ṗᵀHṗ is not evidence of arrival.
DISSIPATION_DECAY = 0.5  # The factor per mode on the remembered dissipation.
MIN_UNIQUENESS_STEP, MAX_UNIQUENESS_TIME = 1e-5, 15  # Beyond these, rounding mimics degeneracy.
DEGENERATE_WEIGHT, DEGENERATE_SLOPE = 1e-12, 1e-9  # Smaller relative values count as zero.
STALL_WINDOW_STEPS = 200  # A mode has stalled if this many steps cover
MIN_WINDOW_TIME, MIN_WINDOW_FRACTION = 1e-4, 0.5  # at most this time and this fraction of the mode.
STEPS_PER_SWITCH, BASE_STEP_LIMIT = 10, 10_000  # The step limit is linear in `budget`.
WORK_PER_INDEX, WORK_PER_TIE_PAIR, MAX_WORK_RANK = 1000, 4, 200  # A model of a step's operations.
WORK_PER_CHUNK = 2e8  # Modelled operations after which a chunk ends: about 50 ms.
WORK_PER_SLICE_STEP = 1e7  # One step of `run_in_slices`, in which a short run finishes.

# replay and trajectory
REPLAY_TOLERANCE = 1e-8  # The residual accepted for a sample, which cannot retry a shorter step.
MIN_INCREMENT = 1e-200  # Keeps the sum of the interpolated increments positive.
MAX_STORED_ENTRIES = 50_000_000  # About 600 MB of breakpoints.
ROWS_PER_CALL = 256  # Samples computed between checks for Ctrl-C.

# logit
LOGIT_TOLERANCE_FACTOR = 0.02  # The ODE solver's relative tolerance, in units of `tolerance`.
MIN_LOGIT_TOLERANCE, MAX_LOGIT_TOLERANCE = 1e-13, 1e-6  # The range to which it is clipped.
PERTURBED_LOGIT_FACTOR = 10.0  # The perturbed run's tolerance is this many times looser.
LOGIT_MASS_FLOOR = 1e-4  # The error of a smaller coordinate is controlled in absolute terms.
MIN_LOGIT_MASS = 1e-100  # Smaller coordinates are raised to this, so that the scores are defined.
LOGIT_ERROR_FACTOR = 100  # The least error that is reported, in relative tolerances.
LOGIT_NODE_COUNT = 7  # States stored per step, which determine its interpolating polynomial.
MIN_RELATIVE_TEMPERATURE = 1e6  # The minimum temperature, in rounding errors of the scores.

# accuracy
ERROR_FLOOR = 2e-12  # The error attributed to rounding alone.
ERROR_SAFETY_FACTOR = 4.0  # Multiplies each measured distance and implicit step length.
PROBE_COUNT = 32  # Additional times at which the perturbed run is compared.
PERTURBED_BUDGET_FACTOR, PERTURBED_EXTRA_BUDGET = 2, 100  # Its budget is linear in `budget`.
DIVERGENCE_THRESHOLD = 1e-3  # Runs that were this far apart may later be close by chance.
ZENO_DURATION_FACTOR = 1000  # A Zeno point is assumed to be within this many steps of its step.

# long_steps
MAX_LONG_STEP_RUNS = 3  # The error estimate includes any long step that the last run leaves.
SETTLED_MODE_STEPS = 30  # A mode as long as this many long steps has outlasted the small cycles.
PADDING_STEPS = 10  # Short steps continue for this many long ones, since the runs' events differ.
MAX_REPEATED_BREAKPOINTS = 300  # A burst with at most this many is repeated from its start.

# integrate
MIN_SPEED, MAX_SPEED, MAX_SPEED_RATIO = 1e-9, 1e9, 1e4  # The limits of `speeds`.
GRID_POINTS = 400  # The default grid has this many intervals, and at most this many switch times.
MIN_GRID_SPACING = 1e-12  # Times that are relatively closer than this are merged.
