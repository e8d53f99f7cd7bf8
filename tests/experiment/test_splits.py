import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howsaid.config.fusion import FusionSettings
from howsaid.errors import UserError
from howsaid.experiment.splits.base import ROLES, make_folds
from howsaid.targets.classification import ClassificationTarget


def split_speakers(classes_by_speaker, scheme="speaker", **values_by_speaker):
    pairs = [(speaker, c) for speaker, classes in classes_by_speaker.items() for c in classes]
    rows = pd.DataFrame(pairs, columns=["speaker", "label"])
    for column, values in values_by_speaker.items():
        rows[column] = rows["speaker"].map(dict(zip(classes_by_speaker, values, strict=True)))
    rows["is_unknown_speaker"] = rows["speaker"] == "unknown"
    target, settings = ClassificationTarget(tuple("xyz")), FusionSettings(corpus="c", folds=scheme)
    return rows, make_folds(rows, target, np.eye(3)[rows["label"]], settings)


def list_sides(rows, fold, column="speaker"):
    return [set(rows[column].iloc[fold.get_indices(role)]) for role in ROLES]


def assign_all_classes(names):
    return dict.fromkeys(names, (0, 1, 2))


def test_the_next_speaker_validates():
    rows, assignment = split_speakers(assign_all_classes("cabd"))
    assert [list_sides(rows, fold)[1:] for fold in assignment.folds] == [
        [{"b"}, {"a"}], [{"c"}, {"b"}], [{"d"}, {"c"}], [{"a"}, {"d"}],
    ]  # fmt: skip


def test_the_sessions_other_speaker_validates():
    rows, assignment = split_speakers(assign_all_classes("abcd"), session="1212")
    assert [list_sides(rows, fold)[1] for fold in assignment.folds] == [{"c"}, {"d"}, {"a"}, {"b"}]


def test_groups_keep_a_session_together():
    rows, assignment = split_speakers(assign_all_classes("abcdef"), 3, session="112233")
    assert [list_sides(rows, fold)[2] for fold in assignment.folds] == [
        {"a", "b"},
        {"c", "d"},
        {"e", "f"},
    ]


def test_speakers_who_lack_a_class_are_merged_and_named():
    rows, assignment = split_speakers(assign_all_classes("ab") | {"c": [0], "d": [1, 2]})
    assert [list_sides(rows, fold)[2] for fold in assignment.folds] == [{"a"}, {"b"}, {"c", "d"}]
    assert "Merged: c, d" in assignment.notes[0]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=20),
    st.sampled_from(["speaker", 3]),
    st.integers(1, 9),
)
def test_no_speaker_is_on_two_sides_and_each_row_is_tested_once(others, scheme, sessions):
    speakers = assign_all_classes("abc") | {f"s{i}": classes for i, classes in enumerate(others)}
    try:
        rows, assignment = split_speakers(
            speakers, scheme, session=[str(i % sessions) for i in range(len(speakers))]
        )
    except UserError as error:
        assert scheme == 3
        assert "would be missing" in str(error)
        return
    assert sorted(np.concatenate([fold.get_indices("test") for fold in assignment.folds])) == list(
        range(len(rows))
    )
    for fold in assignment.folds:
        assert sorted(name for side in list_sides(rows, fold) for name in side) == sorted(speakers)
        assert list_sides(rows, fold, "label") == [{0, 1, 2}] * 3


def test_unknown_speakers_only_train():
    rows, assignment = split_speakers(assign_all_classes(["a", "b", "c", "unknown"]))
    assert [list_sides(rows, fold)[0] - set("abc") for fold in assignment.folds] == [
        {"unknown"}
    ] * 3


def test_fold_memory_is_linear_in_rows():
    _, assignment = split_speakers(assign_all_classes([f"s{index}" for index in range(500)]))
    assert len(pickle.dumps(assignment)) < 100 * 1500


def test_a_split_without_validation_takes_it_from_training():
    rows, assignment = split_speakers(
        assign_all_classes("abcd"), "split", split=["train"] * 3 + ["test"]
    )
    assert list_sides(rows, assignment.folds[0]) == [{"a", "c"}, {"b"}, {"d"}]


@pytest.mark.parametrize(
    ("speakers", "scheme", "columns", "message"),
    [
        (assign_all_classes("ab"), "speaker", {}, "at least 3 speakers"),
        (assign_all_classes("abcd"), 5, {}, "at least 5 speakers"),
        (dict.fromkeys("abc", (0, 1)), "speaker", {}, "class z, so it is missing from training"),
        (
            assign_all_classes("a") | dict.fromkeys("bcd", (0, 1)),
            "speaker",
            {},
            "'z' would be missing",
        ),
        (
            {"a": [0, 1]} | assign_all_classes("bc"),
            "split",
            {"split": ["train", "validation", "test"]},
            "class z is missing from training",
        ),
        (assign_all_classes("ab") | {"c": [0]}, "split", {"split": ROLES}, "lacks the class y, z"),
        (assign_all_classes(["a", "b", "unknown"]), "split", {"split": ROLES}, "is unknown"),
        (assign_all_classes(["unknown"]), "speaker", {}, "no row has a known speaker"),
        (assign_all_classes("abc"), "corpus", {}, "needs several corpora"),
    ],
)
def test_folds_that_cannot_work_are_refused(speakers, scheme, columns, message):
    with pytest.raises(UserError, match=message):
        split_speakers(speakers, scheme, **columns)
