"""The sources of the page's audio players."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import soundfile

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.storage import read_manifest, update_directory

AUDIO_DIRECTORY_NAME = "audio"


class AudioSource(NamedTuple):
    """A player's relative `url`, and the `path` that it reports if the file does not load."""

    url: str
    path: str


def publish_clips(
    clips: Mapping[str, Clip], study_directory: Path, is_bundled: bool
) -> dict[str, AudioSource]:
    """Return a source for each of `clips`, by id.

    Args:
        clips: The clips that the page plays.
        study_directory: The page's directory.
        is_bundled: Whether to write the clips into it. If not, earlier copies are removed.
    """
    sources = {name: _link_clip(clip, study_directory) for name, clip in clips.items()}
    directory = study_directory / AUDIO_DIRECTORY_NAME
    if is_bundled or read_manifest(directory):
        with update_directory(directory) as temporary_directory:
            for name, clip in clips.items() if is_bundled else ():
                # An id need not be a valid file name.
                file_name = f"{clip.digest}.wav"
                soundfile.write(temporary_directory / file_name, read_audio(clip), SAMPLE_RATE)
                path = f"{AUDIO_DIRECTORY_NAME}/{file_name}"
                sources[name] = AudioSource(path, path)
    return sources


def _link_clip(clip: Clip, study_directory: Path) -> AudioSource:
    relative_path = Path(os.path.relpath(clip.path, study_directory.absolute()))
    url = quote(os.fsencode(relative_path.as_posix()))
    if clip.start is not None or clip.end is not None:
        start = clip.start or 0
        url += f"#t={start:.3f},{start + clip.seconds:.3f}"
    return AudioSource(url, os.fsencode(clip.path).decode(errors="replace"))
