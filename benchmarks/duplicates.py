"""Measure duplicate detection: false matches, recall on processed copies, and CPU time.

Usage: python benchmarks/duplicates.py DIRECTORY [DIRECTORY ...]. Requires the ffmpeg command.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from howsaid.audio.clip import Clip
from howsaid.audio.decoding import decode_audio
from howsaid.corpora.audio_index import INDEX_DIRECTORY_NAME, Source, build_audio_index
from howsaid.corpora.duplicates import find_copies, find_duplicate_groups
from howsaid.corpora.paths import find_files

SAMPLE_SIZE = 40
# ffmpeg options, by the suffix of the copy's name.
PROCESSES = {
    "gain.wav": ["-af", "volume=0.3"],
    "one_sample_trim.wav": ["-af", "atrim=start_sample=1"],
    "300ms_trim.wav": ["-af", "atrim=start=0.3017"],
    "silence_trim.wav": ["-af", "atrim={onset}:{offset}"],
    "8kHz.wav": ["-ar", "8000"],
    "44kHz.wav": ["-ar", "44100"],
    "64k.mp3": ["-b:a", "64k"],
    "24k.mp3": ["-b:a", "24k"],
    "32k.m4a": ["-b:a", "32k"],
    "24k.opus": ["-b:a", "24k"],
    "combined.mp3": ["-af", "volume=0.5,atrim=start=0.1234", "-ar", "22050", "-b:a", "32k"],
}


def index_files(paths: list[Path], cache_directory: Path) -> dict[Path, Clip]:
    sources = [Source(str(path)) for path in paths]
    index = build_audio_index(sources, cache_directory / INDEX_DIRECTORY_NAME / "index.json")
    return {clip.path: clip for clip in index.clips.values()}


def report_matches(paths: list[Path], cache_directory: Path) -> dict[Path, Clip]:
    """Print the duplicates among `paths` and the CPU time with an empty and a filled cache."""
    for cache_state in ("empty", "filled"):
        start_time = time.process_time()
        clips = list(index_files(paths, cache_directory).values())
        index_time = time.process_time()
        groups = find_duplicate_groups(clips, cache_directory / INDEX_DIRECTORY_NAME)
        print(
            f"{len(clips)} clips, {cache_state} cache: index {index_time - start_time:.2f} s, "
            f"search {time.process_time() - index_time:.2f} s"
        )
    for group in groups:
        kind = "exact" if len({clips[index].digest for index in group}) == 1 else "near"
        print(kind, *(clips[index].path.name for index in group))
    return {clip.path: clip for clip in clips}


def write_copies(original: Path, output_directory: Path) -> dict[str, Path]:
    copy_directory = Path(tempfile.mkdtemp(dir=output_directory))
    paths = {name: copy_directory / name for name in PROCESSES}
    samples, sample_rate = decode_audio(original)
    onset, offset = np.flatnonzero(abs(samples) > 0.05 * abs(samples).max())[[0, -1]] / sample_rate
    outputs: list[str | Path] = []
    for name, options in PROCESSES.items():
        outputs += [*(option.format(onset=onset, offset=offset) for option in options), paths[name]]
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", original, *outputs], check=True)
    return paths


def main(directories: list[Path], work_directory: Path) -> None:
    corpora = [[directory / name for name in find_files(directory)] for directory in directories]
    clips = report_matches([path for paths in corpora for path in paths], work_directory)
    originals = [path for paths in corpora for path in random.Random(0).sample(paths, SAMPLE_SIZE)]
    copies = {original: write_copies(original, work_directory) for original in originals}
    for name in PROCESSES:
        expected = {(original, paths[name]) for original, paths in copies.items()}
        copy_clips = index_files([path for _, path in expected], work_directory)
        found = set(find_copies(clips, copy_clips, work_directory))
        counts = [
            sum(original.is_relative_to(directory) for original, _ in found & expected)
            for directory in directories
        ]
        print(f"{name}: {counts} of {SAMPLE_SIZE} found in each directory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main([Path(name).absolute() for name in sys.argv[1:]], Path(temporary_directory))
