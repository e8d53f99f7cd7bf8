import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.load import read_raw_corpus
from howsaid.corpora.tables.loading import read_table
from howsaid.errors import UserError
from tests.corpora.factories import (
    SEEDED,
    get_error_message,
    list_cells,
    load_test_corpus,
    write_files,
    write_recording,
)


def format_json_lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


RECORDS = [
    {"id": "a", "text": "é\u2028b", "votes": [1, 2.5], "meta": {"age": None}},
    {"id": "b", "text": "NA", "votes": [], "meta": {"age": 30}},
]
JSON_LINES = format_json_lines(*RECORDS)
JSON_VARIANTS = {
    "a.jsonl": JSON_LINES,
    "gzip.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "utf16.jsonl": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "cr.jsonl": "# export\r" + JSON_LINES.replace("\n", ",\r"),
    "title.jsonl": "Ratings, round 2\n\n" + JSON_LINES,
    "case.jsonl": JSON_LINES.replace('"text": "NA"', '"Text ": " NA"'),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"data": RECORDS}),
    "keyed.json": json.dumps({record["id"]: record for record in RECORDS}),
}


@pytest.mark.parametrize("name", JSON_VARIANTS)
def test_json_variants_give_same_table(tmp_path, name):
    write_files(tmp_path, {name: JSON_VARIANTS[name]})
    assert read_table(tmp_path / name).to_dict("list") == {
        "id": ["a", "b"],
        "text": ["é\u2028b", "NA"],
        "votes": ["1|2.5", ""],
        "meta.age": ["", "30"],
    }


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", '{"a": 1}\n\n{"a": ', "line 3, is not valid JSON"),
        ("a.jsonl", '{"a": 1}\n7\n', "row 2: expected a JSON object"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:30], "cannot be decompressed"),
        ("a.parquet", "PAR1", "cannot be read as Parquet"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
)
def test_corrupt_container_error_names_cause(tmp_path, name, content, expected):
    write_files(tmp_path, {name: content})
    assert expected in get_error_message(read_table, tmp_path / name)


def test_split_tables_resolve_paths_in_own_directory(tmp_path):
    for split in ("train", "dev"):
        record = format_json_lines({"file": "a.wav", "speaker": f"{split}er"})
        write_files(tmp_path / split, {"a.wav": None, "metadata.jsonl": record})
    tables = {"train": "train/*.jsonl", "validation": "dev/metadata.jsonl"}
    corpus = load_test_corpus(tmp_path, "table", tables=tables)
    assert list_cells(corpus, "id", "split") == [["train/a", "train"], ["dev/a", "validation"]]


def test_embedded_audio_is_extracted_and_repaired(tmp_path):
    contents = [write_recording(tmp_path / f"{n}.wav").read_bytes() for n in range(3)]
    names = ["../../s1_x.wav", "same.wav", "same.wav"]
    table = pa.table(
        {
            "audio": [{"bytes": b, "path": name} for b, name in zip(contents, names, strict=True)],
            "label": [1, 0, -1],
            "level": pa.array([3.3, None, 1], pa.float32()),
        }
    )
    features = {"label": {"_type": "ClassLabel", "names": ["sad", "happy"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(
        table.replace_schema_metadata(metadata), tmp_path / "t.parquet", row_group_size=2
    )
    for _ in range(2):
        corpus = load_test_corpus(tmp_path, "table", "t.parquet")
        assert list_cells(corpus, "id", "label", "level") == [
            ["t.parquet/s1_x", "happy", "3.3"],
            ["t.parquet/2/same", "sad", ""],
            ["t.parquet/3/same", "", "1"],
        ]
        paths = [clip.path for clip in corpus.clips.values()]
        assert [path.read_bytes() for path in paths] == contents
        assert all(path.is_relative_to(tmp_path / ".cache") for path in paths)
        paths[1].write_bytes(contents[1][:100])


KALDI_FILES = {
    "long.wav": None,
    "wav.scp": "r1 long.wav\n",
    "segments": "u1 r1 0 1\r\n\r\nu2\tr1\t1.5 -1\r\n",
    "utt2spk": "u2 b\nu1 a\n",
    "spk2gender": "a f\nb m\n",
    "text": "u1 so it goes\nu2\n",
    "utt2emo": "u1 sad\n",
}


def test_kaldi_files_are_joined_by_key(tmp_path):
    write_files(tmp_path, KALDI_FILES)
    corpus = load_test_corpus(tmp_path, "kaldi")
    assert list_cells(corpus, "id", "speaker", "gender", "text", "emotion") == [
        ["u1", "a", "f", "so it goes", "sad"],
        ["u2", "b", "m", "", ""],
    ]
    assert [clip.seconds for clip in corpus.clips.values()] == [1, 1.5]
    write_files(tmp_path, {"utt2spk": "u1 u1\nu2 u2\n"})
    assert set(load_test_corpus(tmp_path, "kaldi").rows["speaker"]) == {"unknown"}


def test_kaldi_command_is_refused_and_not_run(tmp_path):
    write_files(tmp_path, KALDI_FILES | {"wav.scp": f"r1 touch {tmp_path}/marker |\n"})
    assert "never runs a command" in get_error_message(load_test_corpus, tmp_path, "kaldi")
    assert not (tmp_path / "marker").exists()


RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "long.wav"}]}
SUPERVISION = {"id": "u", "recording_id": "r", "start": 0.5, "duration": 1, "channel": 0}
SUPERVISION |= {"speaker": "a", "custom": {"emotion": "sad"}}


@pytest.mark.parametrize(("name", "start"), [("supervisions.jsonl", "0.5"), ("cuts.jsonl", "1.5")])
def test_lhotse_times_are_relative_to_recording(tmp_path, name, start):
    cut = {"id": "c", "start": 1, "recording": RECORDING, "supervisions": [SUPERVISION]}
    manifests = {"recordings": RECORDING, "supervisions": SUPERVISION, "cuts": cut}
    files = {f"{kind}.jsonl": format_json_lines(record) for kind, record in manifests.items()}
    write_files(tmp_path, files | {"long.wav": None})
    corpus = load_test_corpus(tmp_path, "lhotse", name)
    assert list_cells(corpus, "id", "start", "emotion") == [["u", start, "sad"]]
    assert corpus.clips["u"].seconds == 1


@pytest.mark.parametrize(
    ("recording", "channel", "expected"),
    [
        ({"sources": [{"type": "command", "source": "true"}]}, 0, "never runs"),
        ({"transforms": [{"name": "Speed"}]}, 0, "`transforms`"),
        ({}, 1, "different channels"),
    ],
)
def test_unsupported_lhotse_recording_is_refused(tmp_path, recording, channel, expected):
    files = {
        "recordings.jsonl": format_json_lines(RECORDING | recording),
        "supervisions.jsonl": format_json_lines(SUPERVISION, SUPERVISION | {"channel": channel}),
    }
    write_files(tmp_path, files)
    assert expected in get_error_message(load_test_corpus, tmp_path, "lhotse", "supervisions.jsonl")


def format_textgrid(tiers, is_short=False):
    """Return a TextGrid of 3 seconds, whose tiers each have intervals of equal length."""
    lines = ["xmin = 0", "xmax = 3", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for name, labels in tiers.items():
        lines += ["item [1]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0", "xmax = 3"]
        lines.append(f"intervals: size = {len(labels)}")
        for n, label in enumerate(labels):
            start, end = (3 * index / len(labels) for index in (n, n + 1))
            lines += ["intervals [1]:", f"xmin = {start}", f"xmax = {end}", f'text = "{label}"']
    if is_short:
        lines = [line.split("= ")[-1] for line in lines if not line.endswith(":")]
    return "\n".join(['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *lines])


TIERS = {"emotion": ["sad", "", "happy"], "words": ["a", "b", "c", "d", "", "e"], "speaker": ["x"]}


@pytest.mark.parametrize("is_short", [False, True])
def test_other_textgrid_tiers_become_columns(tmp_path, is_short):
    text = format_textgrid(TIERS, is_short)
    files = {
        "wav/long.wav": None,
        "grids/long.TextGrid": text.replace("\n", "\r\n").encode("utf-16"),
    }
    write_files(tmp_path, files)
    assert "Set `tiers`" in get_error_message(load_test_corpus, tmp_path, "textgrid")
    corpus = load_test_corpus(tmp_path, "textgrid", tiers="Emotion")
    assert list_cells(corpus, "id", "emotion", "words", "speaker") == [
        ["wav/long@0-1", "sad", "a b", "x"],
        ["wav/long@2-3", "happy", "e", "x"],
    ]
    write_files(tmp_path, {"grids/long.TextGrid": text[:-4]})
    assert "cannot be read" in get_error_message(load_test_corpus, tmp_path, "textgrid")


def format_elan_tiers(speaker, start_slot, end_slot, emotion):
    return f"""
    <TIER TIER_ID="text@{speaker}" PARTICIPANT="{speaker}"><ANNOTATION>
      <ALIGNABLE_ANNOTATION ANNOTATION_ID="{speaker}1" TIME_SLOT_REF1="{start_slot}"
        TIME_SLOT_REF2="{end_slot}"><ANNOTATION_VALUE>I am {speaker}</ANNOTATION_VALUE>
      </ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
    <TIER TIER_ID="emotion@{speaker}" PARENT_REF="text@{speaker}"><ANNOTATION>
      <REF_ANNOTATION ANNOTATION_ID="{speaker}2" ANNOTATION_REF="{speaker}1">
      <ANNOTATION_VALUE>{emotion}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>"""


ELAN_DOCUMENT = "".join(
    [
        '<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT><TIME_ORDER>',
        *(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{500 * n}"/>' for n in range(5)),
        "</TIME_ORDER>",
        format_elan_tiers("ann", "t0", "t3", "sad"),
        format_elan_tiers("bo", "t1", "t4", "happy"),
        "</ANNOTATION_DOCUMENT>",
    ]
)


@pytest.mark.parametrize("tiers", [None, "emotion"])
def test_overlapping_elan_speakers_keep_own_annotations(tmp_path, tiers):
    write_files(tmp_path, {"long.wav": None, "long.eaf": ELAN_DOCUMENT})
    corpus = load_test_corpus(tmp_path, "elan", tiers=tiers)
    assert list_cells(corpus, "id", "speaker", "text", "emotion") == [
        ["long@0-1.5", "ann", "I am ann", "sad"],
        ["long@0.5-2", "bo", "I am bo", "happy"],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "0.5\t1.5\tsad\n\\\t100.0\t900.0\n2\t2\tpoint\n",
        "0,500000\t1,500000\tsad\r\n",
        "start,end,label\n0.5,1.5,sad",
    ],
)
def test_audacity_regions_become_segments(tmp_path, content):
    write_files(tmp_path, {"long.wav": None, "long.txt": content})
    corpus = load_test_corpus(tmp_path, "audacity", pattern="{speaker}")
    assert list_cells(corpus, "id", "speaker", "label") == [["long@0.5-1.5", "long", "sad"]]


SAMPLES = [
    ("table", "a.jsonl", JSON_LINES),
    (
        "lhotse",
        "cuts.jsonl",
        json.dumps({"start": 0, "recording": RECORDING, "supervisions": [SUPERVISION]}),
    ),
    ("kaldi", "segments", KALDI_FILES["segments"]),
    ("textgrid", "long.TextGrid", format_textgrid({"emotion": ["sad", "happy"]})),
    ("textgrid", "long.TextGrid", format_textgrid({"emotion": ["sad", "happy"]}, is_short=True)),
    ("elan", "long.eaf", ELAN_DOCUMENT),
    ("audacity", "long.txt", "0.5\t1.5\tsad\n1.5\t2\thappy\n"),
]


@settings(SEEDED, max_examples=300)
@given(
    st.sampled_from(SAMPLES),
    st.floats(0, 1, allow_subnormal=False),
    st.integers(0, 30),
    st.text('{}[]",:<>\t\n 1a-', max_size=3),
)
def test_corrupted_file_gives_rows_or_user_error(
    tmp_path_factory, sample, position, length, insertion
):
    format, name, text = sample
    root, start = tmp_path_factory.getbasetemp() / format, round(position * len(text))
    content = text[:start] + insertion + text[start + length :]
    write_files(root, {"long.wav": "", "wav.scp": "r1 long.wav", name: content})
    path = root / name if name.endswith(".jsonl") else root
    try:
        rows = read_raw_corpus(CorpusSettings(format=format, path=path)).rows
    except UserError as error:
        assert str(root) in str(error) or "`tiers`" in str(error)
    else:
        assert len(rows) and rows.notna().all(axis=None)
