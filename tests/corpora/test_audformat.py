import os
import pickle

import audformat
import pytest

from howsaid.cli.init import propose_config
from tests.corpora.factories import (
    generate_noise,
    get_error_message,
    list_cells,
    load_test_corpus,
    write_files,
    write_recording,
)


def add_table(database, name, index, split=None, **columns):
    database[name] = audformat.Table(index, split_id=split)
    for column, values in columns.items():
        scheme = column if column in database.schemes else None
        database[name][column] = audformat.Column(scheme_id=scheme)
        database[name][column].set(values)


@pytest.mark.parametrize("storage", ["csv", "parquet"])
def test_tables_schemes_and_splits_are_joined(tmp_path, storage):
    files = ["wav/a.wav", "wav/b.wav"]
    for file in files:
        write_recording(tmp_path / file, generate_noise(file, 2))
    database = audformat.Database("synthetic")
    people = audformat.utils.set_index_dtypes(audformat.filewise_index(["p1", "p2"]), "string")
    database["people"] = audformat.MiscTable(people.rename("speaker"))
    database["people"]["gender"] = audformat.Column()
    database["people"]["gender"].set(["female", "male"])
    database.schemes["speaker"] = audformat.Scheme("str", labels="people")
    database.schemes["transcription"] = audformat.Scheme(labels={"t1": "Hi.", "t2": "Bye."})
    database.schemes["valence"] = audformat.Scheme("float")
    database.splits["train"] = audformat.Split("train")
    database.splits["dev"] = audformat.Split("dev")
    whole = audformat.filewise_index(files)
    add_table(database, "files", whole, speaker=["p1", "p2"], transcription=["t1", "t2"])
    halves = audformat.segmented_index([files[0]] * 2, ["0s", "1s"], ["1s", "1.5s"])
    add_table(database, "labels.train", halves, "train", valence=[1.0, 4.5])
    add_table(database, "labels.dev", audformat.segmented_index(files[1:]), "dev", valence=[3.0])
    database.save(str(tmp_path), storage_format=storage)

    corpus = load_test_corpus(tmp_path, "audformat")
    columns = ["id", "speaker", "gender", "text", "split", "valence"]
    assert sorted(corpus.rows[columns].to_numpy().tolist()) == [
        ["wav/a@0-1", "p1", "female", "Hi.", "train", "1"],
        ["wav/a@1-1.5", "p1", "female", "Hi.", "train", "4.5"],
        ["wav/b", "p2", "male", "Bye.", "validation", "3"],
    ]
    assert sorted(clip.seconds for clip in corpus.clips.values()) == [0.5, 1, 2]
    assert "format: audformat" in propose_config(tmp_path)


def test_directory_without_header_is_refused(tmp_path):
    assert "db.yaml" in get_error_message(load_test_corpus, tmp_path, "audformat")


def write_database(directory, **other_tables):
    """Write `files`, the splits of `voice`, and `other_tables`, each given as columns and files."""
    write_files(directory, dict.fromkeys(["a.wav", "b.wav", "larynx.wav"]))
    database = audformat.Database("synthetic")
    index = audformat.filewise_index(["a.wav", "b.wav", "larynx.wav"])
    add_table(database, "files", index, speaker=["p1", "p2", "p2"])
    for split, file in (("train", "a.wav"), ("test", "b.wav")):
        database.splits[split] = audformat.Split(split)
        add_table(
            database, f"voice.{split}", audformat.filewise_index(file), split, emotion=["sad"]
        )
    for name, (files, columns) in other_tables.items():
        add_table(database, name, audformat.filewise_index(files), **columns)
    database.save(str(directory))


@pytest.mark.parametrize(
    ("other_tables", "expected"),
    [
        ({"face": (["a.wav", "b.wav"], {"emotion": ["happy", "sad"]})}, "different values"),
        ({"laryngogram": (["larynx.wav"], {"emotion": ["happy"]})}, "different files"),
    ],
)
def test_unrelated_tables_require_tables_key(tmp_path, other_tables, expected):
    write_database(tmp_path, **other_tables)
    assert expected in get_error_message(load_test_corpus, tmp_path, "audformat")
    assert "tables: REQUIRED" in propose_config(tmp_path)
    for tables in ("voice", ["files", "voice.train", "voice.test"]):
        corpus = load_test_corpus(tmp_path, "audformat", tables=tables)
        assert list_cells(corpus, "id", "speaker", "emotion", "split") == [
            ["a", "p1", "sad", "train"],
            ["b", "p2", "sad", "test"],
        ]


def test_conflicting_columns_of_selected_tables_are_qualified(tmp_path):
    write_database(tmp_path, face=(["a.wav", "b.wav"], {"emotion": ["happy", "sad"]}))
    rows = load_test_corpus(tmp_path, "audformat", tables=["face", "voice"]).rows
    assert rows.filter(like="emotion").to_dict("list") == {
        "face.emotion": ["happy", "sad"],
        "voice.emotion": ["sad", "sad"],
    }


def test_splits_without_split_words_are_concatenated(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.wav", "b.wav"]))
    database = audformat.Database("synthetic")
    for name, split in (("a", "train"), ("b", "test")):
        database.splits[split] = audformat.Split(split)
        add_table(
            database, f"part_{name}", audformat.filewise_index(f"{name}.wav"), split, y=[name]
        )
    database.save(str(tmp_path))
    corpus = load_test_corpus(tmp_path, "audformat")
    assert list_cells(corpus, "y", "split") == [["a", "train"], ["b", "test"]]


def test_pickles_and_yaml_tags_are_not_executed(tmp_path):
    class MarkerWriter:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    write_database(tmp_path)
    (tmp_path / "db.files.pkl").write_bytes(pickle.dumps(MarkerWriter()))
    with (tmp_path / "db.yaml").open("a") as header:
        header.write(f"\nextra: !!python/object/apply:os.mkdir ['{tmp_path}/marker']\n")
    assert load_test_corpus(tmp_path, "audformat").rows["id"].tolist() == ["a", "b"]
    assert "format: audformat" in propose_config(tmp_path)
    (tmp_path / "db.files.parquet").unlink()
    assert "never loads a pickle" in get_error_message(propose_config, tmp_path)
    assert not (tmp_path / "marker").exists()
