from collections import Counter

import numpy as np
import pytest

from howsaid.features.smile import OpenSmileExtractor, get_feature_names
from howsaid.pfc.families import get_family
from howsaid.planning.pfc import SMILE_WIDTHS
from tests.features.signals import create_clip, synthesize_tone


def extract_columns(clips, name="is11"):
    values = np.concatenate(
        [row["values"] for row in OpenSmileExtractor(name).extract_features(clips, "cpu")]
    )
    return dict(zip(get_feature_names(name), values.T, strict=True))


@pytest.mark.parametrize(("name", "width"), SMILE_WIDTHS.items())
def test_short_and_silent_clips_yield_nan_without_affecting_others(tmp_path, name, width):
    voice = synthesize_tone(200, 200)
    waveforms = [voice, voice[5000:5320], np.zeros(8000), voice[4000:7200], voice]
    clips = [
        create_clip(tmp_path / f"{index}.wav", waveform) for index, waveform in enumerate(waveforms)
    ]
    values = np.array(list(extract_columns(clips, name).values())).T
    assert values.shape == (5, width)
    assert values.dtype == np.float32
    assert np.isnan(values).mean(axis=1).tolist() == [0, 1, 1, 0, 0]
    np.testing.assert_array_equal(values[0], values[4])


def test_f0_and_energy_are_independent_of_file_format(tmp_path):
    voice = synthesize_tone(200, 200)
    columns = extract_columns(
        [
            create_clip(tmp_path / "float.wav", voice),
            create_clip(tmp_path / "16.wav", voice, subtype="PCM_16"),
            create_clip(
                tmp_path / "48k.wav", synthesize_tone(200, 200, rate=48_000), 48_000, "PCM_24"
            ),
            create_clip(tmp_path / "right.wav", np.stack([0 * voice, 2 * voice], axis=1)),
        ]
    )
    np.testing.assert_allclose(columns["F0final_sma_quartile2"], 200, rtol=0.01)
    level = columns["pcm_RMSenergy_sma_quartile3"]
    np.testing.assert_allclose(level, level[0], rtol=0.01)


def test_peaks_past_full_scale_do_not_wrap(tmp_path):
    voice = synthesize_tone(200, 200)
    columns = extract_columns(
        [create_clip(tmp_path / f"{gain}.wav", gain * voice) for gain in (1, 6)]
    )
    np.testing.assert_allclose(*columns["pcm_zcr_sma_quartile2"], rtol=0.01)


def test_every_feature_maps_to_a_family():
    assert Counter(map(get_family, get_feature_names("is11"))) == {
        "F0": 84,
        "Energy": 222,
        "MFCC": 888,
        "Spectral": 888,
        "RASTA": 1924,
        "Jitter, shimmer": 216,
        "Voicing": 72,
        "Zero crossings": 74,
    }
    known = set(map(get_family, get_feature_names("is11")))
    assert set(map(get_family, get_feature_names("compare"))) == known
    assert set(map(get_family, get_feature_names("egemaps"))) - known == {"Formants", "Duration"}
