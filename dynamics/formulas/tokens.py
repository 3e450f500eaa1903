"""The tokens of users' text, and error messages that point at one of them."""

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple, NoReturn

from dynamics.errors import ProblemError

MAX_DEPTH = 40
MAX_DIGITS = 100
MAX_DECIMAL_EXPONENT = 308

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[<>=!]=|\.\.\.?|\S)"
)
_MINUS_SIGN = str.maketrans("−", "-")
_CONTEXT_LENGTH = 24


class Token(NamedTuple):
    """A "number", a "name", a "sign" or the "end", with the index of its first character."""

    kind: str | None
    text: str
    position: int


class TokenReader:
    """The base of a recursive-descent parser. The next token is the last of `tokens_left`."""

    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        matches = _TOKEN.finditer(text.translate(_MINUS_SIGN))
        tokens = [Token(match.lastgroup, match.group(), match.start()) for match in matches]
        self.tokens_left = [Token("end", "", len(text)), *reversed(tokens)]

    @contextmanager
    def limit_depth(self) -> Iterator[None]:
        """Count one level of nesting, and raise beyond `MAX_DEPTH`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.raise_error(self.tokens_left[-1], f"Nesting deeper than {MAX_DEPTH} levels")
        yield
        self.depth -= 1

    def read_number(self, token: Token) -> Fraction:
        """Return the exact value of a number token."""
        if len(token.text) > MAX_DIGITS:
            self.raise_error(token, f"A number longer than {MAX_DIGITS} characters")
        if abs(int(token.text.lower().partition("e")[2] or 0)) > MAX_DECIMAL_EXPONENT:
            self.raise_error(token, f"A power of ten beyond {MAX_DECIMAL_EXPONENT}")
        return Fraction(token.text)

    def accept_token(self, *texts: str) -> Token | None:
        """Consume and return the next token if it is one of `texts`."""
        return self.tokens_left.pop() if self.tokens_left[-1].text in texts else None

    def expect_token(self, text: str, expected: str) -> None:
        """Consume the token `text`, or raise an error that says what was `expected`."""
        if not self.accept_token(text):
            token = self.tokens_left[-1]
            actual = f"{token.text!r:.40}" if token.text else "the end"
            self.raise_error(token, f"Expected {expected} but found {actual}")

    def raise_error(self, token: Token, cause: str, hint: str = "") -> NoReturn:
        """Raise `ProblemError` with the text around `token`."""
        start, stop = max(0, token.position - _CONTEXT_LENGTH), token.position + _CONTEXT_LENGTH
        before = "…" * (start > 0) + self.text[start : token.position]
        after = self.text[token.position : stop] + "…" * (stop < len(self.text))
        location = f"at character {token.position + 1} of {before + '▸' + after!r}"
        raise ProblemError(f"{cause} {location}{hint and ': '}{hint}.") from None


def format_hint(name: str, names: Collection[str]) -> str:
    """Return the end of a sentence that suggests which of `names` was meant by `name`."""
    if not names:
        return "no parameters are defined"
    if len(names) <= 12:
        return f"choose from {', '.join(names)}"
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0)
    return f"the nearest is {nearest[0]}"
