"""Escaping, wrapping and truncation of the labels in a figure."""

import re
import textwrap

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path

# In multiples of the font's size. It leaves over half of a column for the plot.
LABEL_WIDTH = 12.0
MAX_LABEL_LENGTH = 28


def get_optimum_notation(is_conditional: bool) -> tuple[str, str]:
    """Return the adjective and the superscript for p and μ. Optimality needs concavity."""
    return ("best found", "") if is_conditional else ("optimal", "^{*}")


def wrap_label(
    label: str, noun: str, index: int, width: float = LABEL_WIDTH, lines: int = 2
) -> str:
    """Wrap `label` to `lines` lines of `width` font sizes.

    A label that is truncated or has missing glyphs is identified by `noun` and `index` + 1.
    """
    text, fallback = normalize_whitespace(label), f"{noun} {index + 1}"
    if not text or not _has_glyphs(text):
        return fallback
    font = FontProperties(size=1)
    length = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    line_length = max(int(len(text) * width / (length or 1)), len(fallback) + 2)
    # A no-break space keeps "arm 3" together.
    text = re.sub(r"(?<=arm) (?=\d)", "\xa0", text)
    rows = textwrap.wrap(text, line_length)
    if len(rows) > lines:
        rows = textwrap.wrap(f"{fallback}: {text}", line_length, max_lines=lines, placeholder="…")
    return escape_mathtext("\n".join(rows).replace("\xa0", " "))


def _has_glyphs(text: str) -> bool:
    families = FontProperties().get_family()
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
    return all(
        any(font.get_char_index(ord(character)) for font in fonts) for character in set(text)
    )


def get_row_height(labels: list[str]) -> float:
    """Return the height in inches of one row of a bar chart with these `labels`."""
    return 0.29 if any("\n" in label for label in labels) else 0.16


def normalize_whitespace(label: object) -> str:
    """Replace each run of whitespace and unprintable characters with one space."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, and a leading underscore, which hides a legend entry."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def format_label(label: object) -> str:
    """Return `label` as one escaped line of at most `MAX_LABEL_LENGTH` characters."""
    text = normalize_whitespace(label)
    if len(text) > MAX_LABEL_LENGTH:
        half = MAX_LABEL_LENGTH // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return escape_mathtext(text)
