"""The cost of `howsaid.load_model` and `predict`: loading, one warm clip, and windows.

python -m benchmarks.prediction STUDY_DIRECTORY CLIP METHOD...
"""

import argparse
import statistics
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import howsaid
from benchmarks.timing import measure_cpu_seconds

REPEAT_COUNT = 20
WINDOW_SECONDS = 3
RECORDING_MINUTES = (6, 60)


def measure_latency(study: Path, method: str, clip: Path) -> dict[str, float]:
    """Return the CPU time of `method`'s first prediction on `clip`, and of later ones."""
    start = time.process_time()
    model = howsaid.load_model(study, method, trust_code=True)
    predict_clip = partial(model.predict, *soundfile.read(clip))
    predict_clip()
    first_seconds = time.process_time() - start
    warm_seconds = [measure_cpu_seconds(predict_clip) for _ in range(REPEAT_COUNT)]
    return {"first_s": first_seconds, "warm_ms": 1000 * statistics.median(warm_seconds)}


def measure_windows(study: Path, method: str, clip: Path, minutes: int) -> dict[str, float]:
    """Return the CPU time and the peak of Python's allocations on `minutes` of repeated `clip`."""
    model = howsaid.load_model(study, method, trust_code=True)
    samples, sample_rate = soundfile.read(clip, dtype="int16")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "long.wav")
        soundfile.write(path, np.resize(samples, 60 * minutes * sample_rate), sample_rate)
        predict_windows = partial(model.predict, path, window=WINDOW_SECONDS)
        seconds = measure_cpu_seconds(predict_windows)
        tracemalloc.start()
        predict_windows()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"cpu_s": seconds, "peak_mb": peak_bytes / 1e6}


def run_benchmark() -> None:
    """Print each method's latency, and the first method's cost on long recordings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("methods", nargs="+")
    arguments = parser.parse_args()
    study, clip, methods = arguments.study, arguments.clip, arguments.methods
    latencies = {method: measure_latency(study, method, clip) for method in methods}
    windows = {f"{n} min": measure_windows(study, methods[0], clip, n) for n in RECORDING_MINUTES}
    for rows in (latencies, windows):
        print(pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    run_benchmark()
