"""Recognising outputs that no manifest lists, such as those of release 0.1.0, by their content."""

import re
from pathlib import Path

MAX_FILE_BYTES = 2**27
# The files of one figure are written together. A later modification is a user's.
MAX_FIGURE_WRITE_SECONDS = 10

_SIGNATURES = {
    ".html": rb"<!DOCTYPE html>.*<h2>To repeat this</h2>.*<dd>fwsp \d.*</html>\s*",
    ".tex": rb"\\begin\{tabular\}\{@\{\}l\*\{\d+\}\{@\{\\enspace\}c\}@\{\}\}.*\\end\{tabular\}\s*",
    ".csv": rb"learner,problem,rounds,replications,seed,delta,stopping,value,efficiency,.*",
    # matplotlib's defaults are a date in both formats, and Type 3 fonts in a PDF.
    ".pdf": rb"%PDF(?!.*/CreationDate)(?=.*/FontFile2).*/Creator \(Matplotlib.*%%EOF\s*",
    ".svg": rb"<\?xml(?!.*<dc:date>).*<dc:title>Matplotlib v.*</svg>\s*",
    ".png": rb"\x89PNG.{,100}Software\x00Matplotlib.*",
}


def has_output_signature(file: Path) -> bool:
    """Return whether `file` has the form of a page, a learner table or a figure from fwsp."""
    if file.suffix in (".html", ".tex"):
        return _matches_signature(file)
    if file.suffix == ".csv":
        return _matches_signature(file) or _belongs_to_figure(file)
    return _matches_signature(file) and _belongs_to_figure(file)


def _belongs_to_figure(file: Path) -> bool:
    png, pdf, table = (file.with_suffix(suffix) for suffix in (".png", ".pdf", ".csv"))
    if not (_matches_signature(png) and _matches_signature(pdf) and table.is_file()):
        return False
    return file.stat().st_mtime <= pdf.stat().st_mtime + MAX_FIGURE_WRITE_SECONDS


def _matches_signature(file: Path) -> bool:
    if file.suffix not in _SIGNATURES or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        return False
    return re.fullmatch(_SIGNATURES[file.suffix], file.read_bytes(), re.DOTALL) is not None
