import av
import numpy as np
import pytest
import soundfile

from howsaid.audio import decoding, read_audio
from howsaid.audio.arrays import create_array_clip, iterate_windows
from howsaid.audio.decoding import decode_audio
from howsaid.audio.silence import is_near_silent, is_silent
from howsaid.corpora.audio_index import Source, build_audio_index, index_audio_files
from howsaid.errors import UserError
from tests.audio.signals import encode_container, synthesize_voice, write_clip

CONTAINERS = [
    ("a.m4a", "ipod", "aac", {}),
    ("a.mp4", "mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.aac", "adts", "aac", {}),
    ("a.webm", "webm", "libopus", {}),
    ("streamed.webm", "webm", "libopus", {"live": "1"}),
    ("misnamed.wav", "webm", "libopus", {}),
    ("misnamed.mp3", "mp4", "aac", {}),
]


def find_best_match(samples, reference):
    """Return the offset of `samples` in `reference`, and their correlation there."""
    length = len(samples) + len(reference)
    spectrum = np.fft.rfft(reference, length) * np.fft.rfft(samples, length).conj()
    offset = int(np.fft.irfft(spectrum, length)[: len(reference) - len(samples) + 1].argmax())
    return offset, np.corrcoef(samples, reference[offset : offset + len(samples)])[0, 1]


@pytest.mark.parametrize(("name", "container_format", "codec", "options"), CONTAINERS)
def test_container_decodes_whole_and_in_segments(tmp_path, name, container_format, codec, options):
    original = synthesize_voice(0, 4, 48_000)
    path = encode_container(tmp_path / name, original, 48_000, container_format, codec, **options)
    (clip,) = index_audio_files([path])
    assert clip.seconds == pytest.approx(4, abs=0.05)
    assert find_best_match(synthesize_voice(0, 4)[:60_000], read_audio(clip))[1] > 0.98
    whole, _ = decode_audio(path)
    for start, end in [(0.25, 1), (2.5, 3.25)]:
        segment, sample_rate = decode_audio(path, start, end)
        assert (len(segment), sample_rate) == (36_000, 48_000)
        offset, correlation = find_best_match(segment, whole)
        # WebM timestamps are in milliseconds.
        assert abs(offset - start * 48_000) <= 48 and correlation > 0.999
    past_end = Source(str(path), 3, 5)
    assert "recording's end" in build_audio_index([past_end]).errors[past_end].reason


def test_amr_decodes_whole_and_in_segments(tmp_path):
    # A 12.2 kbit/s frame is a header byte and 31 payload bytes, and lasts 20 ms.
    generator = np.random.default_rng(0)
    frames = b"".join(b"\x3c" + generator.bytes(31) for _ in range(150))
    path = tmp_path / "a.amr"
    path.write_bytes(b"#!AMR\n" + frames)
    sources = [Source(str(path)), Source(str(path), 1.5, 2.5)]
    clips = build_audio_index(sources).clips
    assert [len(read_audio(clips[source])) for source in sources] == [48_000, 16_000]


@pytest.mark.parametrize(
    ("container_format", "codec", "options"),
    [("mp4", "aac", {}), ("mp4", "aac", {"movflags": "faststart"}), ("webm", "libopus", {})],
)
def test_truncated_container_is_rejected(tmp_path, container_format, codec, options):
    samples = synthesize_voice(0, 4)
    path = encode_container(tmp_path / "a", samples, 16_000, container_format, codec, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match="truncated"):
        index_audio_files([path])


def test_video_without_audio_is_rejected(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=16, height=16)
        container.mux([*stream.encode(av.VideoFrame(16, 16)), *stream.encode(None)])
    with pytest.raises(UserError, match="no audio stream"):
        index_audio_files([tmp_path / "a.mp4"])


def test_playlist_is_not_followed(tmp_path):
    encode_container(tmp_path / "a.m4a", synthesize_voice(0), 16_000, "mp4", "aac")
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile a.m4a\n")
    with pytest.raises(UserError, match="cannot be decoded"):
        index_audio_files([tmp_path / "list.m4a"])


def test_git_lfs_pointer_is_identified(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (tmp_path / "a.wav").write_text(pointer)
    with pytest.raises(UserError, match=r"Git LFS pointer.*git lfs pull"):
        index_audio_files([tmp_path / "a.wav"])


@pytest.mark.parametrize("suffix", [".flac", ".mp3", ".ogg"])
def test_block_size_does_not_change_samples(tmp_path, monkeypatch, suffix):
    clip = write_clip(tmp_path / f"a{suffix}", synthesize_voice(0, 2))
    monkeypatch.setattr(decoding, "BLOCK_FRAME_COUNT", 3001)
    expected, _ = soundfile.read(clip.path, dtype="float32")
    np.testing.assert_allclose(decode_audio(clip.path)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("window", "hop", "expected"),
    [
        (1, 0.75, [(0, 1), (0.75, 1.75), (1.5, 2.5)]),
        (1, 1, [(0, 1), (1, 2), (2, 2.5)]),
        (0.25, 1.2, [(0, 0.25), (1.2, 1.45), (2.4, 2.5)]),
        (0.25, 1.25, [(0, 0.25), (1.25, 1.5)]),
        (3, 1, [(0, 2.5)]),
    ],
)
def test_windows_equal_file_segments(tmp_path, monkeypatch, window, hop, expected):
    path = write_clip(tmp_path / "a.wav", synthesize_voice(0, 2.5, 44_100), 44_100).path
    monkeypatch.setattr(decoding, "BLOCK_FRAME_COUNT", 10_007)
    segments = build_audio_index([Source(str(path), *times) for times in expected]).clips.values()
    for source in (path, create_array_clip(*soundfile.read(path))):
        windows = list(iterate_windows(source, window, hop))
        assert [(clip.start, clip.end) for clip in windows] == expected
        for clip, segment in zip(windows, segments, strict=True):
            assert clip.digest == segment.digest
            np.testing.assert_array_equal(read_audio(clip), read_audio(segment))


@pytest.mark.parametrize(("window", "hop"), [(0, 1), (1, -1), (1, np.nan), (np.inf, 1)])
def test_invalid_window_is_rejected(tmp_path, window, hop):
    with pytest.raises(UserError, match="expected at least"):
        iterate_windows(tmp_path / "a.wav", window, hop)


def test_array_layouts_equal_the_file(tmp_path):
    pcm = (synthesize_voice(0, 0.5, 22_050) * 2**15).astype(np.int16)
    expected = write_clip(tmp_path / "a.flac", pcm, 22_050)
    stereo = np.stack([pcm, pcm])
    for waveform in (pcm, pcm / 2**15, list(pcm / 2**15), stereo, stereo.T, pcm[None]):
        clip = create_array_clip(waveform, 22_050)
        assert (clip.digest, clip.seconds) == (expected.digest, expected.seconds)
        np.testing.assert_array_equal(read_audio(clip), read_audio(expected))


@pytest.mark.parametrize(
    ("waveform", "sample_rate", "message"),
    [
        (np.zeros(9), 44.1, "sample_rate=44.1"),
        (np.zeros(9), None, "sample_rate=None"),
        (np.zeros(0), 16_000, "no samples"),
        (np.zeros((2, 2, 9)), 16_000, "shape"),
        ([1, 2, 3], 16_000, "dtype int64"),
        ([0.1, np.nan], 16_000, "NaN"),
    ],
)
def test_invalid_array_is_rejected(waveform, sample_rate, message):
    with pytest.raises(UserError, match=message):
        create_array_clip(waveform, sample_rate)


def test_near_silence_includes_background_noise_but_not_quiet_speech():
    noise = np.random.default_rng(0).standard_normal(16_000)
    assert is_silent(0.1 + 1e-6 * noise) and not is_silent(1e-4 * noise)
    for samples in (np.zeros(5), 1e-4 * noise, 0.1 + 3e-3 * noise, np.pad(1e-3 * noise, 8000)):
        assert is_near_silent(samples)
    for samples in (0.1 * noise, 0.01 * synthesize_voice(0, 2)):
        assert not is_near_silent(samples)
