"""Stored features and custom extractors, from the setting to the arrays that a study reads."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from howsaid.config.features import StoredFeatures
from howsaid.errors import UserError
from howsaid.features.extraction import Transcripts, extract_shard
from howsaid.planning.features import FeaturePlanner

TEXTS = {"a": "one", "b": "three"}
PATTERN = StoredFeatures(path="{id}.npy")
EXTRACTOR_SOURCE = """
import numpy as np
import torch

class Mine:
    input_type = "text"

    def extract_features(self, items, device):
        buffer = np.zeros(1, np.float32)
        for text in items:
            {statement}
"""


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_features(setting, **options):
    planner = FeaturePlanner(Path("cache"))
    spec = planner.resolve_extractor(setting, "text", **options)
    return planner, planner.plan_features(spec, "mine", list(TEXTS), {}, Transcripts(TEXTS))


def extract_values(setting, **options):
    planner, index = plan_features(setting, **options)
    for shard in planner.shards.values():
        extract_shard(shard)
    values = [item["values"] for item in index.read_arrays(TEXTS)]
    assert {array.dtype for array in values} == {np.dtype("float32")}
    return [array.tolist() for array in values]


def write_extractor(statement):
    Path("mine.py").write_text(EXTRACTOR_SOURCE.format(statement=statement))
    return "mine.py:Mine"


def test_npy_vectors_and_sequences_become_steps():
    np.save("a.npy", [1, 2])
    np.save("b.npy", np.asfortranarray([[3.0, 4], [5, 6]]))
    assert extract_values(PATTERN) == [[[1, 2]], [[3, 4], [5, 6]]]


def test_item_key_depends_only_on_stored_values():
    np.save("a.npy", [1.0])
    identities = []
    for value in (2.0, 2.0, 3.0):
        np.save("b.npy", [value])
        identities.append(plan_features(PATTERN)[1].item_keys)
    assert identities[0] == identities[1]
    assert [identities[1][id_] == identities[2][id_] for id_ in "ab"] == [True, False]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "no file for 1 id: b"),
        (np.zeros(3), "'b' has 3 features, but 'a' has 2"),
        (np.zeros((1, 1, 2)), r"b.npy has shape \(1, 1, 2\)"),
        (np.zeros((0, 2)), r"b.npy has shape \(0, 2\)"),
        (np.array([1, np.nan]), "b.npy contains NaN"),
        (np.array([1, 1e300]), "b.npy contains an infinite value"),
        (np.array(["x", "y"]), "b.npy has dtype <U1"),
        (np.array([{}, {}]), "Pickles are never loaded"),
        (pickle.dumps([1, 2]), "Pickles are never loaded"),
        (b"", "b.npy is not a .npy file"),
    ],
)
def test_invalid_npy_file_is_rejected_in_planning(value, message):
    np.save("a.npy", [1, 2])
    if isinstance(value, bytes):
        Path("b.npy").write_bytes(value)
    elif value is not None:
        np.save("b.npy", value)
    with pytest.raises(UserError, match=f"^mine: .*{message}"):
        plan_features(PATTERN)


@pytest.mark.parametrize("path", ["all.npy", "{id}.csv", "{id}.pkl"])
def test_unsupported_path_is_rejected(path):
    with pytest.raises(UserError, match="neither a pattern"):
        plan_features(StoredFeatures(path=path))


def test_table_rows_are_matched_by_id_without_label_columns():
    Path("t.csv").write_text("ID;Speaker;Arousal;f1;f2\nb;7;5;3,5;4\nother;8;1;;\na;9;2;1;2\n")
    values = extract_values(StoredFeatures(path="t.csv"), excluded_columns=["arousal"])
    assert values == [[[1, 2]], [[3.5, 4]]]


def test_parquet_list_column_is_expanded():
    pd.DataFrame({"id": ["a", "b"], "vector": [[1, 2], [3, 4]], "x": [5, 6]}).to_parquet(
        "t.parquet"
    )
    assert extract_values(StoredFeatures(path="t.parquet")) == [[[1, 2, 5]], [[3, 4, 6]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("key,x\na,1\nb,2", "has no column 'id'"),
        ("id,x\na,1\nc,2", "has no row for 1 id: b"),
        ("id,x\na,1\nb,2\nb,3", "row 4: id 'b' is also in an earlier row"),
        ("id,x,y\na,1,1\nb,2,", "row 3: column 'y' is blank or NaN for id 'b'"),
        ("id,x\na,1\nb,two", "row 3: 'two' in column 'x' is not a number"),
    ],
)
def test_invalid_table_is_rejected_in_planning(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(UserError, match=f"^mine: .*{message}"):
        plan_features(StoredFeatures(path="t.csv"))


@pytest.mark.parametrize(
    "statement",
    [
        "yield {'length': np.array([[len(text)]])}",
        "yield torch.tensor([len(text)], dtype=torch.bfloat16, requires_grad=True)",
        "buffer[0] = len(text); yield buffer",
        "return np.array([[len(text)] for text in items])",
    ],
)
def test_custom_output_forms_become_steps(statement):
    assert extract_values(write_extractor(statement)) == [[[3]], [[5]]]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("yield 1 / 0", "raised ZeroDivisionError at line 11"),
        ("yield np.zeros(len(text))", "'b' has 5 features, but 'a' has 3"),
        ("yield np.zeros((1, 2, 3))", r"for 'one' has shape \(1, 2, 3\)"),
        ("yield [np.nan]", "for 'one' contains NaN"),
        ("yield None", "has type NoneType"),
        ("yield {'x': [1], 'y': [2]}", r"has 2 arrays \(x, y\)"),
        ("yield [1]; return", "yielded 1 results for 2 items"),
        ("yield [1]; yield [1]", "yielded more than 2 results for 2 items"),
        ("pass", "returned NoneType"),
    ],
)
def test_custom_extractor_error_names_system_and_cause(statement, message):
    with pytest.raises(UserError, match=f"^mine.py:Mine for mine, .*{message}"):
        extract_values(write_extractor(statement))


def test_custom_extractor_of_other_input_type_is_rejected():
    spec = FeaturePlanner(Path("cache")).resolve_extractor(write_extractor("yield [1]"), "audio")
    with pytest.raises(UserError, match="has input_type = 'text', but this setting needs 'audio'"):
        spec.load_extractor()([])


def test_editing_custom_extractor_changes_key_without_executing_it():
    keys = set()
    for number in range(2):
        Path("mine.py").write_text(f"raise SystemExit({number})\nclass Mine: ...")
        keys.add(plan_features("mine.py:Mine")[1].key)
    assert len(keys) == 2
