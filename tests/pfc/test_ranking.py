from dataclasses import replace

import numpy as np
import pytest

from howsaid import pfc_scores
from howsaid.pfc.binning import Binning
from howsaid.pfc.class_pairs import score_class_pairs
from howsaid.pfc.confounds import find_confounds
from howsaid.pfc.design import ClassLabels
from howsaid.pfc.feature_set import FeatureSet
from howsaid.pfc.ranking import rank_features
from howsaid.pfc.resampling import draw_permuted_labels, select_permutation_schemes
from tests.pfc.reference import (
    compute_distances,
    compute_width_score,
    create_balanced_design,
    create_design,
    find_same_class_pairs,
)


def create_feature_set(values):
    return FeatureSet.from_columns({f"x{index}": column for index, column in enumerate(values.T)})


def rank_array(values, design, threshold=None):
    return rank_features(create_feature_set(values), design, Binning(), threshold)


def create_unbalanced_design(generator, take_count):
    """Questions are mostly one phrase, and statements mostly the other."""
    speakers, phrases = np.divmod(np.arange(24 * take_count) // take_count, 2)
    return create_design(
        speakers, (generator.random(len(phrases)) < 0.2) ^ phrases.astype(bool), phrases
    )


def test_threshold_is_tenth_highest_of_199_permutation_maxima():
    design = create_balanced_design()
    values = np.random.default_rng(0).normal(size=(48, 5))
    values[:, 0] += 2 * design.prosody.codes
    max_scores = np.array(
        [pfc_scores(values, labels).max() for labels in draw_permuted_labels(design)[0]]
    )
    ranking = rank_array(values, design)
    assert ranking.threshold == np.sort(max_scores)[-10]
    assert ranking.table["p"].tolist() == [
        (1 + (max_scores >= actual).sum()) / 200
        for actual in pfc_scores(values, design.prosody.codes)
    ]
    assert ranking.table["prosodic"].tolist() == [True, False, False, False, False]


def test_false_positive_rate_is_at_most_five_percent():
    generator, balanced_design, rejection_count = (
        np.random.default_rng(0),
        create_balanced_design(),
        0,
    )
    for _ in range(200):
        values = generator.normal(size=(48, 12))
        for classes in (balanced_design.prosody, balanced_design.speaker, balanced_design.content):
            values += generator.normal(size=(len(classes), 12))[classes.codes]
        labels = generator.permutation(balanced_design.prosody.codes)
        design = replace(
            balanced_design, prosody=ClassLabels(balanced_design.prosody.names, labels)
        )
        rejection_count += rank_array(values, design).table["prosodic"].any()
    # Ten are expected at most, and more than 16 would happen once in 40 trials.
    assert 1 <= rejection_count <= 16


@pytest.mark.parametrize("take_count", [1, 8])
def test_content_feature_is_not_prosodic_in_unbalanced_design(take_count):
    generator, rejection_count = np.random.default_rng(0), 0
    for _ in range(20):
        design = create_unbalanced_design(generator, take_count)
        phrase = design.content.codes.astype(float)
        noisy = phrase + 0.1 * generator.normal(size=len(phrase))
        assert not rank_array(phrase[:, None], design).table["prosodic"].item()
        rejection_count += rank_array(noisy[:, None], design).table["prosodic"].item()
    assert rejection_count <= 3


def test_stratified_permutations_reject_content_feature_and_accept_prosodic_feature():
    generator = np.random.default_rng(0)
    design = create_unbalanced_design(generator, take_count=8)
    signals = np.stack([design.prosody.codes, design.content.codes], axis=1)
    values = signals + 0.1 * generator.normal(size=signals.shape)
    assert rank_array(values, design).table["prosodic"].tolist() == [True, False]
    assert rank_array(values, replace(design, content=None)).table["prosodic"].all()
    assert "partly confounded with content" in next(iter(find_confounds(design).values()))


def test_speaker_feature_is_not_prosodic_when_each_speaker_has_one_class():
    generator, speakers = np.random.default_rng(0), np.arange(160) // 10
    design = create_design(speakers, speakers % 2, np.arange(160) % 5)
    values = generator.normal(size=(16, 30))[speakers] + 0.1 * generator.normal(size=(160, 30))
    values[:, 0] += 10 * design.prosody.codes
    assert np.flatnonzero(rank_array(values, design).table["prosodic"]).tolist() == [0]
    assert "confounded with speaker" in next(iter(find_confounds(design).values()))


INDICES = np.arange(48)


@pytest.mark.parametrize(
    ("design", "descriptions", "warning"),
    [
        (create_balanced_design(), ["within speaker and content"], None),
        (create_design(INDICES // 6, INDICES % 2), ["within speaker"], None),
        (
            create_design(INDICES // 4, (INDICES // 4 + INDICES) % 2, INDICES % 4),
            ["within speaker", "within content"],
            None,
        ),
        (
            create_design(INDICES // 6, INDICES % 2, INDICES % 4),
            ["within speaker"],
            "is confounded",
        ),
        (create_design(INDICES // 6, INDICES // 24), ["between whole speakers"], "is confounded"),
        (create_design(INDICES * 0, INDICES % 2), ["within speaker"], "one speaker"),
    ],
)
def test_permutation_scheme_falls_back_to_a_level_with_mixed_classes(design, descriptions, warning):
    assert [scheme.description for scheme in select_permutation_schemes(design)] == descriptions
    assert [warning in text for text in find_confounds(design).values()] == [True] * bool(warning)
    true_labels = design.prosody.codes
    for scheme, permuted in zip(
        select_permutation_schemes(design), draw_permuted_labels(design), strict=True
    ):
        assert (permuted != true_labels).any(axis=1).mean() > 0.9
        sums = np.array([np.bincount(scheme.groups, labels) for labels in permuted])
        expected_sums = np.bincount(scheme.groups, true_labels)
        assert (
            np.sort(sums) == np.sort(expected_sums)
            if scheme.permutes_groups
            else sums == expected_sums
        ).all()


def test_feature_with_closer_different_class_pairs_is_not_prosodic():
    design = create_balanced_design(speaker_count=10)
    # The two readings of each phrase by each speaker are find_same_class_pairs.
    values = 3.0 * design.speaker.codes + design.content.codes
    actual = rank_array(values[:, None], design, threshold=0).table.iloc[0]
    assert actual["pfc"] > 0
    assert actual["further"] < 0.5
    assert not actual["prosodic"]


@pytest.mark.parametrize("length", [1, 3])
def test_requirements_and_secondary_scores_equal_brute_force(length):
    design, generator = create_balanced_design(class_count=3), np.random.default_rng(1)
    values = generator.normal(size=(72, length)) + 2 * design.prosody.codes[:, None]
    values += design.content.codes[:, None]
    actual = rank_features(
        FeatureSet.from_columns({"x": values}), design, Binning(20, "width"), 0.1
    ).table.iloc[0]

    prosody, content, speaker = (
        find_same_class_pairs(classes.codes)
        for classes in (design.prosody, design.content, design.speaker)
    )
    distances, near, far = compute_distances(values), prosody & ~content, content & ~prosody
    cuts = distances.max() * np.arange(1, 20) / 20
    cut = max(
        cuts, key=lambda cut: (distances[prosody] < cut).mean() + (distances[~prosody] > cut).mean()
    )
    expected = {
        "pfc": compute_width_score(values, prosody, ~prosody, 20),
        "strict_pfc": compute_width_score(values, near, far, 20),
        "content_pfc": compute_width_score(values, content, ~content, 20),
        "speaker_pfc": compute_width_score(values, speaker, ~speaker, 20),
        "cut": cut,
        "x1": (distances[prosody] < cut).mean(),
        "x2": (distances[~prosody] > cut).mean(),
        "strict_x1": (distances[near] < cut).mean(),
        "strict_x2": (distances[far] > cut).mean(),
    }
    assert actual[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_rank_that_depends_on_one_speaker_is_unstable():
    design, generator = (
        create_balanced_design(speaker_count=6, take_count=8),
        np.random.default_rng(0),
    )
    values = generator.normal(size=(288, 60))
    values[:, 0] += 3 * design.prosody.codes
    values[:, 1] += 30 * (design.prosody.codes - 0.5) * (design.speaker.codes == 0)
    table = rank_array(values, design, threshold=1).table
    assert table.loc[0, ["rank_low", "rank_high", "top20_share"]].tolist() == [1, 1, 1]
    assert table.loc[1, "rank_low"] == 2
    assert table.loc[1, "rank_high"] > 20


def test_class_pair_scores_equal_scores_on_those_two_classes():
    design = create_balanced_design(class_count=3)
    labels = design.prosody.codes
    values = np.random.default_rng(0).normal(size=(72, 4)) + labels[:, None]
    pooled = pfc_scores(values, labels).to_numpy()
    table = score_class_pairs(create_feature_set(values), design.prosody, pooled, Binning())
    assert len(table) == 3 * 4
    for (first, second), actual in table.groupby(["class_a", "class_b"]):
        rows = np.isin(labels, [int(first), int(second)])
        expected = pfc_scores(values[rows], labels[rows]).sort_values(ascending=False)
        assert actual["pfc"].tolist() == expected.tolist()
        assert actual["feature"].tolist() == [f"x{index}" for index in expected.index]
