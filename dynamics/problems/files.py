"""Reading users' files, with an error message for each kind of failure."""

import codecs
from pathlib import Path
from tokenize import TokenError

from dynamics.errors import ProblemError

MEGABYTE = 2**20
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# numpy reads the header of a .npy file as a Python literal, and lets the parser's errors out.
DAMAGED_NPY = (ValueError, TypeError, OverflowError, SyntaxError, TokenError)


def read_text(file: Path, max_megabytes: int) -> str:
    """Return the text of a UTF-8 or UTF-16 file of at most `max_megabytes`."""
    try:
        with file.open("rb") as stream:
            content = stream.read(max_megabytes * MEGABYTE + 1)
        if len(content) > max_megabytes * MEGABYTE:
            raise ProblemError(
                f"{file.name} is over the limit of {max_megabytes} MB; "
                "put large tables in .npy files."
            )
        # Excel's "Unicode Text" and PowerShell's redirection write UTF-16, with its mark.
        return content.decode("utf-16" if content[:2] in UTF16_MARKS else "utf-8-sig")
    except UnicodeDecodeError:
        raise ProblemError(f"{file.name} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise create_read_error(file, error) from None


def create_read_error(file: Path, error: OSError) -> ProblemError:
    """Return the ProblemError that reports a failure to read `file`."""
    return ProblemError(f"Cannot read {file}: {(error.strerror or str(error)).lower()}.")
