"""The standard spelling of a problem's keys, which may be written in any letter case."""

from collections.abc import Iterable, Mapping
from typing import Any

from dynamics.errors import ProblemError
from dynamics.inputs import find_choice, normalize_spelling, validate_choice
from dynamics.models.registry import COMMON_KEYS, list_rules, omit_known_variances, select_rule


def normalize_problem(problem: object, other_keys: Iterable[str] = ()) -> dict[str, Any]:
    """Return a copy of `problem` with its keys, its model and its task in standard spelling.

    `other_keys` are accepted in addition to the keys of the registered builders.
    """
    section = omit_known_variances(_validate_section("A problem", problem))
    lowered = {normalize_spelling(str(k)): v for k, v in section.items() if v is not None}
    rule, selectors = select_rule(lowered)
    keys = [*COMMON_KEYS, "task", *other_keys, *rule.list_keys()]
    if not all(key in keys or find_choice(key, keys) for key in section):
        # Every model is imported only here, to distinguish a misspelling from another's key.
        keys = [key for other_rule in list_rules() for key in other_rule.list_keys()] + keys
    normalized = normalize_keys("A problem", section, keys) | selectors
    if "start" in normalized:
        normalized["start"] = normalize_keys(
            "start", normalized["start"], ("p", "mu"), "key of [start]"
        )
    return normalized


def normalize_keys(
    name: str, section: object, keys: Iterable[str], noun: str = "key"
) -> dict[str, Any]:
    """Return a copy of `section` whose keys are spelled as in `keys`, without its None values."""
    normalized: dict[str, Any] = {}
    for spelling, value in _validate_section(name, section).items():
        if (key := validate_choice(noun, spelling, keys)) in normalized:
            raise ProblemError(f"The key {key!r} is given twice, once as {spelling!r}.")
        if value is not None:
            normalized[key] = value
    return normalized


def _validate_section(name: str, section: object) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise ProblemError(f"{name} must be a section of keys and values, not {section!r:.40}.")
    return section
