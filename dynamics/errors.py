"""The exceptions for invalid input and for an exceeded work budget."""

from typing import Any


class ProblemError(ValueError):
    """The input is invalid. The message names the argument and the cause.

    Examples
    --------
    >>> import fwsp
    >>> try:
    ...     fwsp.bandit([1, 0], task="top-k")
    ... except fwsp.ProblemError as error:
    ...     print(error)
    The task 'top-k' needs the key 'k'.
    """


class BudgetError(RuntimeError):
    """A computation exceeded its work budget. The message says which argument to change.

    Parameters
    ----------
    message : str
        The cause, and what to try.
    partial : Result, optional
        The result up to the point at which the computation stopped.

    Attributes
    ----------
    partial : Result or None
        The partial result, if there is one.

    Examples
    --------
    >>> import fwsp
    >>> try:
    ...     fwsp.integrate(fwsp.load("rock-paper-scissors"), until=20, budget=10)
    ... except fwsp.BudgetError as error:
    ...     print(type(error.path).__name__)
    Path
    """

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial

    @property
    def path(self) -> Any:
        """The partial path, if `integrate` raised this error."""
        return self.partial
