"""A streaming parser for word2vec, GloVe and fastText .vec files.

Only the selected entries are parsed, so the GoogleNews file takes megabytes instead of gigabytes.
"""

import bz2
import codecs
import gzip
import lzma
import re
import statistics
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from howsaid.features.words import WordVectors

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
MAX_DIMENSION = 20_000
# Trained values are well within these magnitudes; bytes read at a wrong offset are not.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-18, 1e6
SAMPLE_LINE_COUNT = 20
CHUNK_BYTES = 1 << 20
NEXT_WORD = re.compile(rb"[^\x00-\x20]{1,60} ")

# A token and its vector, as stored in the file.
Entry = tuple[bytes, bytes]
# Returns the form under which to keep a word, or None to skip it.
WordSelector = Callable[[str], str | None]


class Layout(NamedTuple):
    dimension: int
    is_binary: bool
    entry_count: int | None
    """The count that the header declares, or None without a header."""


def open_vector_file(path: Path) -> BinaryIO:
    """Open `path` for reading, with the decompression that its suffix names."""
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def is_fasttext_model(path: Path) -> bool:
    """Return whether `path` starts with the magic number of fastText's .bin format."""
    with open_vector_file(path) as stream:
        return stream.read(len(FASTTEXT_MAGIC)) == FASTTEXT_MAGIC


def read_vector_file(path: Path, select_word: WordSelector) -> WordVectors:
    """Return the entries of `path` that `select_word` keeps, or raise ValueError if malformed."""
    rows: dict[str, np.ndarray] = {}
    with open_vector_file(path) as stream:
        layout = _detect_layout(list(islice(_read_lines(stream), SAMPLE_LINE_COUNT)))
        stream.seek(0)
        if layout.entry_count is not None:
            next(_read_lines(stream))
        read_entries = _read_binary_entries if layout.is_binary else _read_text_entries
        for token, values in read_entries(stream, layout):
            # Ignoring the bytes of a truncated character would turn the token into another word.
            form = select_word(token.decode(errors="replace"))
            if form is not None and form not in rows:
                rows[form] = (
                    np.frombuffer(values, "<f4")
                    if layout.is_binary
                    else np.array(values.split(), np.float32)
                )
    rows = {form: row for form, row in rows.items() if (np.abs(row) < MAX_MAGNITUDE).all()}
    return WordVectors(list(rows), np.reshape(list(rows.values()), (-1, layout.dimension)))


def _read_lines(stream: BinaryIO) -> Iterator[bytes]:
    lines = iter(lambda: stream.readline(CHUNK_BYTES), b"")
    return (line.removeprefix(codecs.BOM_UTF8) for line in lines if not line.isspace())


def _detect_layout(lines: list[bytes]) -> Layout:
    if not lines:
        raise ValueError("the file is empty")
    if b"\r" in lines[0].rstrip() and b"\n" not in lines[0]:
        raise ValueError("its lines end in CR; convert them to LF")
    header = lines[0].split()
    if len(header) == 2 and all(map(bytes.isdigit, header)) and lines[1:]:
        entry_count, dimension = map(int, header)
        number_count = _count_trailing_numbers(lines[1])
        if 1 < number_count < dimension:
            raise ValueError(f"its header declares {dimension} values a line, but it has fewer")
        layout = Layout(dimension, number_count < dimension, entry_count)
    else:
        layout = Layout(statistics.mode(map(_count_trailing_numbers, lines)), False, None)
    if not 1 < layout.dimension <= MAX_DIMENSION:
        raise ValueError("its lines are not a word followed by numbers")
    return layout


def _count_trailing_numbers(line: bytes) -> int:
    """Count the numbers that end `line`. The first field is a token, even if it is numeric."""
    values = line.split()[1:]
    for count, value in enumerate(reversed(values)):
        try:
            float(value)
        except ValueError:
            return count
    return len(values)


def _require_entry_count(entry_count: int, layout: Layout) -> None:
    if entry_count < (layout.entry_count or 0):
        raise ValueError(
            f"it is truncated: its header declares {layout.entry_count:,} entries, "
            f"but it has {entry_count:,}"
        )


def _read_text_entries(stream: BinaryIO, layout: Layout) -> Iterator[Entry]:
    entry_count = 0
    for line in _read_lines(stream):
        entry_count += 1
        fields = line.split()
        if len(fields) == layout.dimension + 1:
            yield fields[0], line.lstrip()[len(fields[0]) :]
        # Some files have an entry for the space character.
        elif len(fields) + line[:1].isspace() <= layout.dimension:
            raise ValueError(f"the line {line[:30]!r}… has fewer than {layout.dimension} numbers")
    _require_entry_count(entry_count, layout)


def _read_binary_entries(stream: BinaryIO, layout: Layout) -> Iterator[Entry]:
    byte_count = 4 * layout.dimension
    buffer, offset = b"", 0
    for entry_index in range(layout.entry_count or 0):
        if len(buffer) - offset < CHUNK_BYTES // 2:
            buffer, offset = buffer[offset:] + stream.read(CHUNK_BYTES), 0
        token_end = buffer.find(b" ", offset)
        if token_end < 0 or token_end + byte_count >= len(buffer):
            _require_entry_count(entry_index, layout)
        start = _find_vector_start(buffer, token_end + 1, byte_count)
        if entry_index == 1 and not _is_vector(buffer, start, byte_count):
            raise ValueError("it does not contain 32-bit vectors")
        if start == token_end + 1:
            yield buffer[offset:token_end].lstrip(b"\n"), buffer[start : start + byte_count]
        offset = start + byte_count


def _find_vector_start(buffer: bytes, offset: int, byte_count: int) -> int:
    """Skip the remainder of a token that contains spaces, which the format does not escape."""
    start = offset
    while word := NEXT_WORD.match(buffer, start):
        if _is_vector(buffer, start, byte_count):
            return start
        start = word.end()
    return start if start == offset or _is_vector(buffer, start, byte_count) else offset


def _is_vector(buffer: bytes, start: int, byte_count: int) -> bool:
    if start + byte_count > len(buffer):
        return False
    values = np.abs(np.frombuffer(buffer, "<f4", byte_count // 4, start))
    return bool(((values < MAX_MAGNITUDE) & ((values > MIN_MAGNITUDE) | (values == 0))).all())
