"""The `Game` class, which is the only view of a problem that the algorithms have."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import Struct
from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.oracle import (
    Operations,
    Oracle,
    compute_derivative_blocks_once,
    compute_jvp_once,
    compute_measure_rows,
    evaluate_scores_once,
)
from dynamics.inputs import validate_array, validate_integer, validate_simplex_point
from dynamics.results import format_vector, select_public_members
from dynamics.saved_format import register_saved_type

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.iterates.scores import IncrementalUpdater, Scores
    from dynamics.learning.model import BanditModel

# Members that assume a particular D. A subclass may compute another D, so it gets `Game`'s.
NON_INHERITED_MEMBERS = (
    "model_name",
    "analytic",
    "justifications",
    "create_solver_adapter",
    "create_updater",
    "create_bandit_model",
    "estimate_costs",
    "remove_offset",
    "remove_score_offsets",
)


class CostEstimate(NamedTuple):
    """Approximate running times in nanoseconds, computed from a game's size and never measured."""

    step_ns: float
    """One step of `iterate`."""
    evaluation_ns: float
    """One full evaluation of D and the gradient."""
    calls_python: bool = False
    """Whether an evaluation calls the Python interpreter."""


@register_saved_type("measures", "V F min_D noise")
class Measures(NamedTuple):
    """The values that measure convergence, with one entry for each of n points.

    Attributes
    ----------
    V, F, min_D : ndarray, shape (n,)
        The Lyapunov function, the payoff and the smallest D.
    noise : ndarray, shape (n,)
        An estimate of the absolute rounding error of the other three.
    """

    V: Array
    F: Array
    min_D: Array
    noise: Array


class CertifiedAnswer(NamedTuple):
    """The correct answer that a game certifies, for a task that can have several.

    Attributes
    ----------
    number : int
        The answer, numbered from 1 like the problem key `answer`.
    label : str
        Its name.
    correct_count : int
        The number of correct answers.
    pinned : bool
        Whether the key `answer` selected it. Otherwise it is the one with the least T*.
    """

    number: int
    label: str
    correct_count: int
    pinned: bool


class Justifications(NamedTuple):
    """Why each property holds for every D of a model. An empty string declares nothing.

    `check` reports a declared property as proved, and prints its justification.
    """

    concavity: str = ""
    smoothness: str = ""
    """Why D is continuously differentiable inside the simplex."""
    homogeneity: str = ""
    """Why D(cp) = c D(p) for c > 0."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Game(ABC):
    """The zero-sum game F(p, μ) = Σₓ μₓ D(p, x), in which p maximises and μ minimises.

    The allocation p is a probability vector over K arms, and μ is one over X scenarios. Create a
    game with `load`, `build` or a builder such as `bandit`. Games are immutable.

    To implement a model, write a subclass that follows these rules.

    1. Declare it with ``@dataclass(frozen=True, kw_only=True, eq=False, repr=False)``, and keep
       its data in fields.
    2. Implement ``create_state()``. It returns a new `Struct` with the data and all scratch
       arrays, since compiled code cannot allocate. Two states must share no array that is written.
    3. Set the class attribute ``operations`` to an `Operations` of three ``@compiled``
       functions. Each takes the state first and fills its last two arguments. With g = ∇ₚF,
       J = ∂D/∂p and H = ∇²ₚF:

       - ``evaluate_scores(state, p, mu, D, g)`` returns the relative rounding error of D and g,
         or NaN if they are undefined. p and mu are nonnegative, but they may have zero entries
         and need not sum to 1.
       - ``compute_jvp(state, dp, dmu, dD, dg)`` sets dD = J dp and dg = H dp + Jᵀ dmu.
       - ``compute_derivative_blocks(state, arms, scenarios, H, J)`` writes H[arms, arms] and
         J[scenarios, arms] into the top left corners of its outputs, which may be larger.

       The last two refer to the point of the latest ``evaluate_scores`` on the same state.
    4. Write a builder that takes `p0` and `mu0`, sets `problem` to ``{"model": name, ...}`` with
       its other arguments, and returns ``finalize_game(game, p0, mu0)``. Pass it to
       `register_model`. A game without a `problem` is saved with only its sizes and labels.

    Rules 1 to 3 suffice for `solve`, `integrate`, `iterate` and `check`. The members below are
    optional, and each default is safe for every game. They assume a particular D, so a subclass
    does not inherit them from another model: it starts again from these defaults.

    ``justifications``
        Why each D is concave, smooth or homogeneous. Nothing is assumed by default. The
        algorithms trust a declaration, so a false one gives wrong results.
    ``analytic``
        Whether each D is one analytic piece inside the simplex. Default: False.
    ``model_name``
        The model's key in the registry, which selects the exact forms of `derive`. Default: None.
    ``create_solver_adapter()``
        Structure that accelerates `solve`. Default: None, for the generic solver.
    ``create_updater(oracle, scores)``
        An incremental step for `iterate`. Default: None, for a full evaluation at each step.
    ``create_bandit_model()``
        The rewards and posterior for `learn`. Default: None, and `learn` rejects the game.
    ``estimate_costs()``
        Running times that set the work budget of `check`. Default: proportional to K + X.
    ``remove_offset()``
        The game minus a constant that would mask its differences. Default: the game and 0.
    ``remove_score_offsets()``
        The game that `integrate` evaluates. Default: that of `remove_offset`.

    These optional members are inherited as usual.

    ``data_members``
        The names that the subclass adds to `dir`, and so to tab completion. Default: none.
    ``get_scenario_label(scenario)``
        Default: "scenario 1", "scenario 2" and so on.
    ``find_closest_instance(p, scenario)``
        The result of `alternative`, for validated arguments. Default: raise `ProblemError`.
    ``apply_residuals()``
        The game corrected for the rounding of the numbers in `problem`. Default: the game.

    Attributes
    ----------
    n_arms, n_scenarios : int
        K and X.
    problem : mapping
        The keys of a problem file that rebuild the game, with its tables inline.
    name : str
        The name shown in summaries.
    labels : tuple of str or None
        The names that the user gave to the arms.
    p0, mu0 : ndarray or None
        The default start. None stands for the uniform distribution.
    answer : CertifiedAnswer or None
        The answer certified, if the task can have several correct answers.
    cancellation_scale : float
        The size of the terms that may cancel in D or g; 0 if these keep their relative accuracy.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.bandit([1, 0.5, 0])
    gaussian bandit: 3 arms, 2 scenarios
    """

    internal_members: ClassVar[tuple[str, ...]] = (
        *NON_INHERITED_MEMBERS,
        *("internal_members", "data_members", "operations", "create_state", "create_oracle"),
        *("raise_if_failed", "find_closest_instance", "apply_residuals", "cancellation_scale"),
        *("get_arm_label", "get_scenario_label"),
    )
    data_members: ClassVar[tuple[str, ...]] = ()
    operations: ClassVar[Operations]
    model_name: ClassVar[str | None] = None
    analytic: ClassVar[bool] = False
    justifications: ClassVar[Justifications] = Justifications()

    n_arms: int
    n_scenarios: int
    problem: Mapping[str, Any] = field(default_factory=dict)
    name: str = "game"
    labels: tuple[str, ...] | None = None
    p0: Array | None = None
    mu0: Array | None = None
    answer: CertifiedAnswer | None = None
    cancellation_scale: float = 0.0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in NON_INHERITED_MEMBERS:
            setattr(cls, name, vars(cls).get(name, vars(Game)[name]))
        declared = cls.justifications
        if not isinstance(declared, Justifications) or not all(
            isinstance(text, str) and not text.isspace() for text in declared
        ):
            raise ProblemError(
                f"{cls.__name__}.justifications must be a Justifications whose fields are "
                f"sentences that give the reason, not {declared!r:.80}."
            )

    @property
    def concave(self) -> bool:
        """Whether the model justifies that each D is concave."""
        return bool(self.justifications.concavity)

    @property
    def homogeneous(self) -> bool:
        """Whether the model justifies that D(cp) = c D(p)."""
        return bool(self.justifications.homogeneity)

    @abstractmethod
    def create_state(self) -> Struct:
        """Return the data and new scratch arrays on which `operations` work."""

    def get_arm_label(self, arm: int) -> str:
        """Return the name of the arm with the 0-based index `arm`."""
        return get_label(self.labels, arm)

    def get_scenario_label(self, scenario: int) -> str:
        """Return the name of the scenario with the 0-based index `scenario`."""
        return f"scenario {scenario + 1}"

    @cached_property
    def arm_labels(self) -> list[str]:
        """The name of each arm."""
        return [self.get_arm_label(arm) for arm in range(self.n_arms)]

    @cached_property
    def scenario_labels(self) -> list[str]:
        """The name of each scenario."""
        return [self.get_scenario_label(scenario) for scenario in range(self.n_scenarios)]

    def alternative(self, p: ArrayLike, scenario: int) -> Array:
        """Return the instance ϑ of a scenario that is closest to the truth under p.

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, a probability vector.
        scenario : int
            The 0-based index of the scenario.

        Returns
        -------
        ndarray
            The means, or the parameter θ of a linear bandit, at which D(p, scenario) is attained.

        Raises
        ------
        ProblemError
            If an argument is invalid, or the game is not a bandit.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.bandit([1, 0]).alternative([0.75, 0.25], 0).tolist()
        [0.75, 0.75]
        """
        p = validate_simplex_point("p", p, self.n_arms, interior=False)
        return self.find_closest_instance(
            p, validate_integer("scenario", scenario, 0, self.n_scenarios - 1)
        )

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the result of `alternative`, for arguments that are already validated."""
        raise ProblemError(f"A {self.name} is not a bandit, so it has no alternatives.")

    def start(
        self, p0: ArrayLike | None = None, mu0: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Return a validated initial point: the given one, else the game's default, else uniform.

        Parameters
        ----------
        p0 : array_like, shape (K,), optional
            An allocation with positive entries that sum to 1.
        mu0 : array_like, shape (X,), optional
            A mixture of scenarios with nonnegative entries that sum to 1.

        Returns
        -------
        p, mu : ndarray
            New arrays, normalised to sum to 1.

        Raises
        ------
        ProblemError
            If a point has the wrong size or is off the simplex, or `p0` has a zero entry.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.bandit([1, 0]).start()
        (array([0.5, 0.5]), array([1.]))
        """
        return (
            _select_start("The start p", p0, self.p0, self.n_arms, interior=True),
            _select_start("The start mu", mu0, self.mu0, self.n_scenarios, interior=False),
        )

    def create_oracle(self) -> Oracle:
        """Return a new `Oracle`, through which compiled code evaluates the game."""
        return Oracle(
            state=self.create_state(),
            evaluate_scores=self.operations.evaluate_scores,
            compute_jvp=self.operations.compute_jvp,
            compute_derivative_blocks=self.operations.compute_derivative_blocks,
            n_arms=self.n_arms,
            n_scenarios=self.n_scenarios,
            homogeneous=self.homogeneous,
            cancellation_scale=self.cancellation_scale,
            failure_point=np.empty(self.n_arms),
        )

    def raise_if_failed(self, oracle: Oracle) -> None:
        """Raise `ProblemError` if `oracle` was evaluated where D or its gradient is undefined."""
        if oracle.failed:
            point = format_vector(oracle.failure_point, digits=17)
            raise ProblemError(f"D or its gradient is not finite at p = {point}.")

    def D(self, p: ArrayLike) -> Array:
        """Compute D(p, x) for each scenario x.

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.

        Returns
        -------
        ndarray, shape (X,)
            For a bandit, the information per sample against each scenario.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.bandit([1, 0]).D([0.5, 0.5]).tolist()
        [0.125]
        """
        return self._evaluate_at(p, np.ones(self.n_scenarios))[1]

    def gradient(self, p: ArrayLike, mu: ArrayLike) -> Array:
        """Compute the gradient ∇ₚF(p, μ).

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.
        mu : array_like, shape (X,)
            The mixture of scenarios, with nonnegative entries.

        Returns
        -------
        ndarray, shape (K,)
            The partial derivative of F in each arm's weight.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> game = fwsp.matrix_game([[2, 0], [0, 1]])
        >>> game.gradient([0.5, 0.5], [0.5, 0.5]).tolist()
        [1.0, 0.5]
        """
        return self._evaluate_at(p, mu)[2]

    def F(self, p: ArrayLike, mu: ArrayLike) -> float:
        """Compute the payoff F(p, μ) = μ·D(p).

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.
        mu : array_like, shape (X,)
            The mixture of scenarios, with nonnegative entries.

        Returns
        -------
        float
            The payoff.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> game = fwsp.matrix_game([[2, 0], [0, 1]])
        >>> game.F([0.5, 0.5], [0.5, 0.5])
        0.75
        """
        return float(self.measure(cast(ArrayLike, [p]), cast(ArrayLike, [mu])).F[0])

    def V(self, p: ArrayLike, mu: ArrayLike) -> float:
        """Compute the Lyapunov function V = (maxᵢ gᵢ − p·g) + (F − minₓ D), where g = ∇ₚF.

        This is equation (6) of the paper. For a concave game it bounds the duality gap.

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.
        mu : array_like, shape (X,)
            The mixture of scenarios, with nonnegative entries.

        Returns
        -------
        float
            A nonnegative number, which is 0 at an equilibrium.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> game = fwsp.matrix_game([[2, 0], [0, 1]])
        >>> game.V([0.5, 0.5], [0.5, 0.5])
        0.5
        """
        return float(self.measure(cast(ArrayLike, [p]), cast(ArrayLike, [mu])).V[0])

    def measure(self, p: ArrayLike, mu: ArrayLike) -> Measures:
        """Compute V, F and min D at n points.

        Parameters
        ----------
        p : array_like, shape (n, K)
            The allocations, as rows.
        mu : array_like, shape (n, X)
            The mixtures of scenarios, as rows.

        Returns
        -------
        Measures
            The arrays `V`, `F` and `min_D`, and their rounding error `noise`.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> game = fwsp.matrix_game([[2, 0], [0, 1]])
        >>> game.measure([[0.5, 0.5]], [[1, 0]]).min_D.tolist()
        [0.5]
        """
        p, mu = (
            _validate_weights("p", p, self.n_arms, 2),
            _validate_weights("mu", mu, self.n_scenarios, 2),
        )
        if len(p) != len(mu):
            raise ProblemError(f"p has {len(p)} rows, but mu has {len(mu)}.")
        oracle, out = self.create_oracle(), np.empty((4, len(p)))
        compute_measure_rows(oracle, p, mu, np.empty(self.n_scenarios), np.empty(self.n_arms), out)
        self.raise_if_failed(oracle)
        if (centred := self.remove_offset()[0]) is not self:  # An offset would mask V.
            out[0] = centred.measure(p, mu).V
        return Measures(*out)

    def derivative(
        self, p: ArrayLike, mu: ArrayLike, dp: ArrayLike, dmu: ArrayLike
    ) -> tuple[Array, Array]:
        """Compute the directional derivatives of D and of ∇ₚF along (dp, dμ).

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.
        mu : array_like, shape (X,)
            The mixture of scenarios, with nonnegative entries.
        dp : array_like, shape (K,)
            The direction of p.
        dmu : array_like, shape (X,)
            The direction of μ.

        Returns
        -------
        dD : ndarray, shape (X,)
            J dp, where J = ∂D/∂p.
        dg : ndarray, shape (K,)
            H dp + Jᵀ dμ, where H = ∇²ₚF.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> game = fwsp.matrix_game([[2, 0], [0, 1]])
        >>> game.derivative([0.5, 0.5], [0.5, 0.5], [1, -1], [0, 1])
        (array([ 2., -1.]), array([0., 1.]))
        """
        oracle, dD, dg = self._evaluate_at(p, mu)
        dp, dmu = (
            _validate_size("dp", dp, self.n_arms, 1),
            _validate_size("dmu", dmu, self.n_scenarios, 1),
        )
        compute_jvp_once(oracle, dp, dmu, dD, dg)
        self.raise_if_failed(oracle)
        return dD, dg

    def jacobian(self, p: ArrayLike) -> Array:
        """Compute ∂D/∂p as a dense matrix, which is practical only for small games.

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.

        Returns
        -------
        ndarray, shape (X, K)
            Row x is the gradient of D(·, x).

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.bandit([1, 0]).jacobian([0.5, 0.5]).tolist()
        [[0.125, 0.125]]
        """
        return self._compute_dense_derivatives(p, np.ones(self.n_scenarios), self.n_scenarios)[1]

    def hessian(self, p: ArrayLike, mu: ArrayLike) -> Array:
        """Compute ∇²ₚF(p, μ) as a dense matrix, which is practical only for small games.

        Parameters
        ----------
        p : array_like, shape (K,)
            The allocation, with nonnegative entries.
        mu : array_like, shape (X,)
            The mixture of scenarios, with nonnegative entries.

        Returns
        -------
        ndarray, shape (K, K)
            The second derivatives of F in p.

        Raises
        ------
        ProblemError
            If an argument has the wrong size or a negative weight, or D is not finite at p.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.bandit([1, 0]).hessian([0.5, 0.5], [1]).tolist()
        [[-0.25, 0.25], [0.25, -0.25]]
        """
        return self._compute_dense_derivatives(p, mu, 0)[0]

    def _evaluate_at(self, p: ArrayLike, mu: ArrayLike) -> tuple[Oracle, Array, Array]:
        p, mu = (
            _validate_weights("p", p, self.n_arms, 1),
            _validate_weights("mu", mu, self.n_scenarios, 1),
        )
        oracle, D, g = self.create_oracle(), np.empty(self.n_scenarios), np.empty(self.n_arms)
        evaluate_scores_once(oracle, p, mu, D, g)
        self.raise_if_failed(oracle)
        return oracle, D, g

    def _compute_dense_derivatives(
        self, p: ArrayLike, mu: ArrayLike, row_count: int
    ) -> tuple[Array, Array]:
        oracle = self._evaluate_at(p, mu)[0]
        H, J = np.empty((self.n_arms, self.n_arms)), np.empty((row_count, self.n_arms))
        compute_derivative_blocks_once(oracle, np.arange(self.n_arms), np.arange(row_count), H, J)
        self.raise_if_failed(oracle)
        return H, J

    def __dir__(self) -> list[str]:
        names = {*vars(Game), *Game.__annotations__, *self.data_members}
        return select_public_members(type(self), names)

    def __repr__(self) -> str:
        sizes = ((self.n_arms, "arm"), (self.n_scenarios, "scenario"))
        counts = ", ".join(f"{n} {noun}{'s' * (n != 1)}" for n, noun in sizes)
        certified = f", certifying {self.answer.label}" if self.answer else ""
        return f"{self.name}: {counts}{certified}"

    def create_solver_adapter(self) -> "SolverAdapter | None":
        """Return the model's solver hooks, or None for `solve` to use only the oracle."""
        return None

    def create_updater(self, oracle: Oracle, scores: "Scores") -> "IncrementalUpdater | None":
        """Return the model's incremental update, or None to evaluate the scores at each step."""
        return None

    def create_bandit_model(self) -> "BanditModel | None":
        """Return the rewards and posterior that `learn` simulates, or None if there are none."""
        return None

    def estimate_costs(self) -> CostEstimate:
        """Return the approximate running times from which `check` derives its work budget."""
        evaluation = 100 + 40 * (self.n_arms + self.n_scenarios)
        return CostEstimate(evaluation, evaluation)

    def apply_residuals(self) -> Self:
        """Return the game corrected for the rounding of the numbers typed in `problem`."""
        return self

    def remove_offset(self) -> tuple["Game", float]:
        """Return the game less a constant that would mask its scores, and that constant."""
        return self, 0.0

    def remove_score_offsets(self) -> "Game":
        """Return a game whose D and ∇ₚF each differ from these by a term common to all entries."""
        return self.remove_offset()[0]


def validate_game(game: object) -> None:
    """Raise `ProblemError` unless `game` is a `Game`."""
    if not isinstance(game, Game):
        raise ProblemError(
            f"{game!r:.40} is not a game: create one with `load` or a builder first."
        )


def get_label(labels: tuple[str, ...] | None, index: int, noun: str = "arm") -> str:
    """Return `labels[index]`, or a name such as "arm 1" if there are no labels."""
    return labels[index] if labels else f"{noun} {index + 1}"


def _select_start(
    name: str, point: ArrayLike | None, default: Array | None, size: int, interior: bool
) -> Array:
    if point is not None:
        return validate_simplex_point(name, point, size, interior)
    return np.full(size, 1 / size) if default is None else default.copy()


def _validate_size(name: str, values: ArrayLike, size: int, ndim: int) -> Array:
    array = validate_array(name, values, ndim)
    if array.shape[-1] != size:
        raise ProblemError(f"{name} has {array.shape[-1]} entries, but the game needs {size}.")
    return array


def _validate_weights(name: str, values: ArrayLike, size: int, ndim: int) -> Array:
    array = _validate_size(name, values, size, ndim)
    if array.min() < 0:
        raise ProblemError(f"{name} has the negative entry {array.min():g}.")
    return array
