"""Reading a text file however it was saved."""

import io
import json
from importlib.util import decode_source
from pathlib import Path

from .errors import GradvizError

MAX_BYTES = 100_000_000


def read_text(path: Path) -> str:
    """Give the file's text, with "\\n" for every line end. Only Python source can have a coding line."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GradvizError(
                f"{path} is over the limit of 100 MB for a source. Load data from a second file."
            )
        data = path.read_bytes()
        encoding = json.detect_encoding(data)  # UTF-8, or the UTF-16 that PowerShell writes
        is_python = encoding == "utf-8" and path.suffix.lower() == ".py"
        text = decode_source(data) if is_python else io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except OSError as error:
        raise GradvizError(
            f"{path} can't be read: {error.strerror}. Check the path and its permissions."
        ) from None
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise GradvizError(f"{path} can't be read as text ({error}). Save it as UTF-8.") from None
    if "\0" in text:
        raise GradvizError(f"{path} holds zero bytes, so it is not text. Save it as UTF-8.")
    return text
