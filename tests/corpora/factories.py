"""Factories of small synthetic corpora."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import settings

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.load import load_corpus
from howsaid.errors import UserError

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def generate_noise(name, seconds=0.4, rate=16_000):
    """Return white noise that is seeded by `name`."""
    rng = np.random.default_rng(zlib.crc32(str(name).encode()))
    return rng.uniform(-0.3, 0.3, round(seconds * rate))


def write_recording(path, samples=None, rate=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, generate_noise(path) if samples is None else samples, rate, **options)
    return path


def load_test_corpus(directory, format, path=".", **keys):
    settings = CorpusSettings(format=format, path=directory / path, **keys)
    return load_corpus("mine", settings, directory / ".cache")


def load_table(directory, content, **keys):
    (directory / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_test_corpus(directory, "table", "table.csv", **keys)


def write_files(directory, contents):
    """Write each text or bytes value of `contents` to its relative path; None is a recording."""
    for name, content in contents.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            write_recording(path, generate_noise(path, 3 if "long" in name else 0.4))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def list_cells(corpus, *columns):
    return corpus.rows[list(columns)].to_numpy().tolist()


def get_error_message(function, *arguments, **keys):
    with pytest.raises(UserError) as caught:
        function(*arguments, **keys)
    return str(caught.value)


def get_real_data_path(name):
    if not os.environ.get("HOWSAID_REAL_DATA"):
        pytest.skip("HOWSAID_REAL_DATA does not name a directory of real corpora")
    return Path(os.environ["HOWSAID_REAL_DATA"]) / name
