from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from praatio.textgrid import IntervalTier, Textgrid

from howsaid.errors import UserError
from howsaid.features.initial import NAMES, InitialExtractor
from howsaid.features.syllables import Origin
from howsaid.pfc.families import get_family
from tests.features.signals import create_clip, synthesize_tone

INTERVALS = [(0.2, 0.45, "מה"), (0.45, 0.7, "sil"), (0.7, 1.2, "זה")]


def measure_clip(clip):
    (arrays,) = InitialExtractor().extract_features([clip], "cpu")
    table = pd.DataFrame(arrays["syllables"], columns=NAMES)
    return table, arrays["centroid"].item(), arrays["origin"].item()


def create_clip_with_textgrid(tmp_path, **tiers):
    grid = Textgrid()
    for name, entries in tiers.items():
        grid.addTier(IntervalTier(name, entries, 0, 1.4))
    grid.save(str(tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    return create_clip(tmp_path / "a.wav", synthesize_tone(150, 250))


def test_names_cover_48_features_in_four_families():
    assert Counter(map(get_family, set(NAMES))) == {
        "F0": 26,
        "Energy": 8,
        "MFCC": 13,
        "Duration": 1,
    }


@pytest.mark.parametrize(("start", "end"), [(100, 200), (300, 150), (120, 120)])
def test_features_match_known_f0_contour(tmp_path, start, end):
    table, centroid, origin = measure_clip(
        create_clip(tmp_path / "a.wav", synthesize_tone(start, end))
    )
    assert origin == Origin.NUCLEI
    midpoint_f0 = 12 * np.log2((start + (end - start) * np.arange(1, 8, 2) / 8) / 100)
    np.testing.assert_allclose(table["f0_mean"], midpoint_f0, atol=0.2)
    np.testing.assert_allclose(table["duration"], 0.25, atol=0.03)
    np.testing.assert_allclose(table["f0_mean_to_end"][1], midpoint_f0[1:].mean(), atol=0.2)
    assert centroid == pytest.approx((start + 2 * end) / (3 * (start + end)), abs=0.003)
    if direction := np.sign(end - start):
        np.testing.assert_allclose(table["f0_amplitude_tilt"], direction, atol=0.15)
        np.testing.assert_allclose(table["f0_duration_tilt"], direction, atol=0.2)
        np.testing.assert_allclose(table["f0_peak_position_to_end"], direction > 0, atol=0.15)
        semitones_per_second = 12 * np.log2(end / start)
        assert table["f0_diff_mean_to_end"][0] == pytest.approx(semitones_per_second, rel=0.1)


def test_gain_changes_only_energy_features(tmp_path):
    loud, soft = (
        measure_clip(create_clip(tmp_path / "a.wav", synthesize_tone(150, 250) * gain))[0]
        for gain in (1, 0.1)
    )
    change = (loud - soft).abs().max()
    levels = change.filter(regex="energy_(max|min|mean)")
    np.testing.assert_allclose(levels, 20, atol=0.01)
    assert change.filter(regex="f0|duration").max() < 1e-3
    assert change.filter(like="mfcc").max() < 0.01 * loud.filter(like="mfcc").abs().max(axis=None)


def test_unvoiced_clip_has_nan_only_in_f0_features(tmp_path):
    noise = 0.1 * np.random.default_rng(0).normal(size=8000)
    table, centroid, _ = measure_clip(create_clip(tmp_path / "a.wav", noise))
    assert np.isnan(centroid)
    assert table.isna().iloc[0].to_dict() == {name: name.startswith("f0") for name in NAMES}


@pytest.mark.parametrize(
    "samples", [np.zeros(8000), synthesize_tone(200, 200)[5000:5320], np.ones(1)]
)
def test_silent_and_very_short_clips_yield_nan(tmp_path, samples):
    table, centroid, origin = measure_clip(create_clip(tmp_path / "a.wav", samples))
    assert origin == Origin.NOTHING
    assert table.isna().all(axis=None)
    assert np.isnan(centroid)


@pytest.mark.parametrize("sample_count", [1120, 1300, 3200])
@pytest.mark.parametrize("hertz", [62, 200])
def test_short_clip_yields_one_syllable(tmp_path, sample_count, hertz):
    table, _, _ = measure_clip(
        create_clip(tmp_path / "a.wav", synthesize_tone(hertz, hertz)[3600 : 3600 + sample_count])
    )
    assert table["energy_mean"].notna().tolist() == [True]


@pytest.mark.parametrize(
    "tiers", [{"words": INTERVALS[:1], "Syllables": INTERVALS}, {"הברות": INTERVALS}]
)
def test_textgrid_defines_syllables(tmp_path, tiers):
    table, _, origin = measure_clip(create_clip_with_textgrid(tmp_path, **tiers))
    assert origin == Origin.TEXTGRID
    np.testing.assert_allclose(table["duration"], [0.25, 0.5])


def test_segment_uses_its_interval_of_textgrid(tmp_path):
    whole = create_clip_with_textgrid(tmp_path, syllables=INTERVALS)
    table, _, _ = measure_clip(replace(whole, start=0.6, end=1.4, seconds=0.8))
    np.testing.assert_allclose(table["f0_mean"], measure_clip(whole)[0]["f0_mean"][1:], atol=0.1)


def test_word_tier_is_ignored(tmp_path):
    table, _, origin = measure_clip(create_clip_with_textgrid(tmp_path, words=INTERVALS))
    assert (len(table), origin) == (4, Origin.NUCLEI_DESPITE_TEXTGRID)


@pytest.mark.parametrize("text", ["", "not a grid"])
def test_invalid_textgrid_error_names_file(tmp_path, text):
    (tmp_path / "a.TextGrid").write_text(text)
    with pytest.raises(UserError, match=r"a\.TextGrid cannot be read"):
        measure_clip(create_clip(tmp_path / "a.wav", synthesize_tone(150, 250)))
