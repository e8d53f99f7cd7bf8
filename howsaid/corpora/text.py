"""Reading users' files as bytes or text, within a size limit."""

import codecs
import gzip
import zlib
from pathlib import Path

import webencodings

from howsaid.errors import UserError

MAX_MEGABYTES = 500


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`, decompressed if its name ends in `.gz`."""
    max_size = MAX_MEGABYTES * 10**6
    try:
        size = path.stat().st_size
        if size <= max_size and path.suffix.lower() != ".gz":
            return path.read_bytes()
        if size <= max_size:
            with gzip.open(path) as file:
                if len(content := file.read(max_size + 1)) <= max_size:
                    return content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be decompressed: {error}. Replace the file.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    raise UserError(f"{path} is over the limit of {MAX_MEGABYTES} MB. Use a part of it.")


def read_text(path: Path, encoding: str | None) -> str:
    """Decode `path` by its byte-order mark, else by `encoding`, else as UTF-8."""
    name = encoding or "utf-8"
    try:
        "".encode(name)  # Rejects codecs that are not text encodings, such as base64.
        codec = webencodings.Encoding(name, codecs.lookup(name))
    except LookupError, ValueError:
        raise UserError(
            f"'{name}' is not a known `encoding`. Use a name such as cp1252 or cp1255."
        ) from None
    remedy = (
        "Save it as UTF-8, or set the corpus's `encoding`, such as cp1252 (Western European), "
        "cp1255 (Hebrew) or utf-16-le."
    )
    try:
        text, _ = webencodings.decode(read_bytes(path), codec, errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}, is not {name} text. {remedy}") from None
    if "\0" in text:
        raise UserError(f"{path} is not {name} text. {remedy}")
    return text.rstrip("\x1a")


def read_lines(path: Path, encoding: str | None) -> dict[int, str]:
    """Return the stripped, nonblank lines of `path` by line number; see `read_text`."""
    lines = read_text(path, encoding).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return {number: text for number, line in enumerate(lines, 1) if (text := line.strip())}
