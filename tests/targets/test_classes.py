import numpy as np
import pytest

from howsaid.config.fusion import FusionSettings
from howsaid.errors import UserError
from howsaid.targets.classification import ClassificationTarget
from howsaid.targets.ratings import Ratings, group_target_columns, split_rater_cells
from howsaid.targets.regression import RegressionTarget


def encode_cells(*cells, target="valence", target_class=ClassificationTarget, **settings):
    settings = FusionSettings(corpus="c", target=target, **settings)
    columns = group_target_columns(settings.target, not target_class.is_categorical)
    values = dict.fromkeys(columns, split_rater_cells({"column": cells}))
    ratings = Ratings([f"u{index}" for index in range(len(cells))], values, columns)
    target = target_class.from_ratings(ratings, settings)
    return target, target.encode_labels(ratings, settings)


def test_raters_become_the_mean_of_one_hot_vectors():
    target, labels = encode_cells("5|4|3", "1|2", "2.5|3.5")
    assert target.names == ("negative", "neutral", "positive")
    np.testing.assert_allclose(labels.values, [[0, 1 / 3, 2 / 3], [1, 0, 0], [0.5, 0, 0.5]])


@pytest.mark.parametrize(
    ("columns", "lowest_class"),
    [
        ("Arousal", "low"),
        ("EmoVal", "negative"),
        (["a1_V", "a2_V"], "negative"),
        (["rater1", "rater2"], "negative"),
        (["Rater A", "Rater B", "Rater D"], "negative"),
        (["a1_A", "a2_A"], "low"),
        (["dom_1", "dom_2"], "low"),
    ],
)
def test_column_names_select_the_rating_scale(columns, lowest_class):
    assert encode_cells("1", "5", target=columns)[0].names[0] == lowest_class


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["sad", "angry"], {}, False),
        (["High", "Low", "Mid"], {}, True),
        (["sad", "angry"], {"classes": {"a": "sad", "b": "angry"}}, False),
        (["sad", "angry"], {"classes": {"a": "sad", "b": "angry"}, "ordered": True}, True),
        (["1", "2"], {"classes": {"a": 1, "b": 2}}, True),
        (["1", "2"], {"classes": {"a": 1, "b": 2}, "ordered": False}, False),
    ],
)
def test_rho_is_defined_for_ordered_classes_only(cells, settings, expected):
    assert ("rho" in encode_cells(*cells, target="label", **settings)[0].metrics) == expected


def test_classes_merge_text_and_cut_scales():
    classes = {"down": ["Sad", "angry"], "up": ["happy"]}
    _, labels = encode_cells("happy", "sad", "angry", target="emotion", classes=classes)
    assert labels.values.argmax(axis=1).tolist() == [1, 0, 0]
    classes = {"low": {"max": 3}, "mid": [4], "high": {"min": 5, "max": 7}}
    assert encode_cells("7", "4.0", "-1", classes=classes)[1].values.argmax(1).tolist() == [2, 1, 0]


def test_a_row_is_dropped_when_most_raters_chose_an_unmapped_label():
    classes = {"a": "a", "b": "b"}
    _, labels = encode_cells("a|x", "b|x|x", "x", classes=classes, unmapped_labels="drop")
    assert labels.exclusions.tolist() == ["", *["label 'x' is in no class"] * 2]
    assert labels.values[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (["1", "7"], {}, r"'7' \(utterance u1\).*`classes`"),
        (["1", "5", "n/a"], {}, r"'n/a' \(utterance u2\)"),
        (["1", "2"], {"target": "emotion"}, "category codes.*`classes`"),
        (["1", "2"], {"target": ["emotion_r1", "emotion_r2"]}, "category codes.*`classes`"),
        (["1", "2"], {"target": ["arousal", "valence", "dominance"]}, "different dimensions"),
        (["1", "2"], {"target": ["a1_A", "a1_V"]}, "different dimensions"),
        (["1", "2"], {"target": {"a": "x", "b": "y"}}, "2 targets"),
        (["sad", "sad"], {"target": "emotion"}, "one class only"),
        (["sad", "calm"], {"target": "emotion", "ordered": True}, "List them in `classes`"),
        ([f"c{i}" for i in range(60)], {"target": "id"}, "60 classes, and the limit is 50"),
        (["a", "b", "c"], {"classes": {"x": ["a"], "y": ["b"]}}, "no class.*'c'.*`where`"),
        (["3"], {"classes": {"x": {"max": 3}, "y": {"min": 3}}}, "more than one class"),
        (["3", "high"], {"target_class": RegressionTarget}, r"needs numbers.*'high'"),
    ],
)
def test_an_ambiguous_target_is_refused(cells, settings, message):
    with pytest.raises(UserError, match=message):
        encode_cells(*cells, **settings)


def test_columns_without_a_common_value_are_not_raters():
    with pytest.raises(UserError, match="no value in common"):
        split_rater_cells({"emotion": ["sad", "happy"], "gender": ["male", "female"]})


def test_regression_averages_raters_and_takes_a_list_of_dimensions_as_targets():
    dimensions = ["arousal", "valence", "dominance"]
    target, labels = encode_cells("4|3", "", target=dimensions, target_class=RegressionTarget)
    assert target.names == tuple(dimensions)
    np.testing.assert_array_equal(labels.values[:, 0], [3.5, np.nan])
    assert labels.exclusions.tolist() == ["", "no label"]
