import itertools
import re

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from howsaid.cli.init import propose_config
from howsaid.config.corpus import CorpusSettings
from howsaid.config.project import Config
from howsaid.corpora.load import load_corpus
from howsaid.errors import UserError
from tests.corpora.factories import SEEDED, get_error_message, write_files, write_recording
from tests.corpora.test_containers import TIERS, format_json_lines, format_textgrid
from tests.iemocap_tree import write_tree

SPEAKERS = ["ann", "bob", "cy", "dee"]
EMOTIONS = ["happy", "sad"]


def propose_keys(path):
    """Return the keys of the proposed corpus and of its study."""
    config = yaml.safe_load(propose_config(path))
    (corpus,) = config["corpora"].values()
    (study,) = (config.get("fusion") or config["pfc"]).values()
    return corpus, study


def load_proposal(path, tmp_path, speaker=None):
    """Return the proposed settings, study and rows, with `speaker` for a required speaker."""
    text = propose_config(path)
    assert ("speaker: REQUIRED" in text) == bool(speaker)
    text = text.replace("speaker: REQUIRED", f"speaker: {speaker}")
    Config.model_validate(yaml.safe_load(re.sub(r"(?m)^# (?=fusion:|pfc:|  )", "", text)))
    config = Config.model_validate(yaml.safe_load(text))
    ((name, settings),) = config.corpora.items()
    (study,) = [*config.fusion.values(), *config.pfc.values()]
    return settings, study, load_corpus(name, settings, tmp_path / ".cache").rows


def write_table(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("format", "name", "codes", "target"),
    [
        ("ravdess", "Actor_0{0}/03-01-{1}-01-01-01-0{0}.wav", ["03", "04"], "valence"),
        ("emodb", "wav/1{0}a01{1}a.wav", "FT", "valence"),
        ("cremad", "CREMA-D/AudioWAV/100{0}_DFA_{1}_XX.wav", ["HAP", "SAD"], "valence"),
        ("esd", "001{0}/{1}/001{0}_{1:0>6.0}.wav", ["Sad"], "emotion"),
    ],
)
def test_named_corpora_are_detected(tmp_path, format, name, codes, target):
    write_files(
        tmp_path, {name.format(*fields): None for fields in itertools.product("123", codes)}
    )
    settings, study, rows = load_proposal(tmp_path, tmp_path)
    assert (settings.format, study.target, len(rows)) == (format, target, 3 * len(codes))
    assert study.acoustic_features == "openai/whisper-small"


def test_iemocap_is_detected_from_parent_directory(tmp_path):
    write_tree(tmp_path / "IEMOCAP_full_release", turns=60)
    settings, study, _ = load_proposal(tmp_path, tmp_path)
    assert (settings.format, study.target, study.classes) == ("iemocap", "valence", None)


def test_two_speakers_are_proposed_as_test_set(tmp_path):
    fields = itertools.product(["OAF", "YAF"], ["back", "bar", "base"], EMOTIONS)
    write_files(tmp_path, {"_".join(name) + ".wav": "" for name in fields})
    text = propose_config(tmp_path)
    assert yaml.safe_load(text) == {"corpora": {"tess": {"format": "tess", "path": str(tmp_path)}}}
    assert "too few for folds" in text and "test_sets: {tess: {corpus: tess}}" in text


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{0}_{2}_{1}.wav", "{part1}_{part2+}_{emotion}.wav"),
        ("{1}/{0}-{2}.flac", "{emotion}/{part1}-{part2}.flac"),
        ("wav/{0}/rec {0} {1} {2}.WAV", "* {part1} {emotion} {part2}.wav"),
        ("{0}-{2:.1}_{1}01.wav", "{part1}-{part2}_{emotion}{number:2}.wav"),
    ],
)
def test_speaker_in_file_names_is_required(tmp_path, name, pattern):
    directory = tmp_path / "הקלטות: it's #1 {x}"
    for fields in itertools.product(SPEAKERS, EMOTIONS, ["hello", "good_day"]):
        write_recording(directory / name.format(*fields))
    assert "part1: 4 values: ann, bob, cy, dee" in propose_config(directory)
    settings, study, rows = load_proposal(directory, tmp_path, "part1")
    assert settings.pattern == pattern and study.target == "emotion"
    assert sorted(set(rows["speaker"])) == SPEAKERS and len(rows) == 16


def test_prosody_words_select_pfc_study(tmp_path):
    fields = itertools.product(SPEAKERS, ["rain", "home"], ["question", "neutral"])
    write_files(tmp_path, {"_".join(name) + ".wav": None for name in fields})
    assert load_proposal(tmp_path, tmp_path, "part1")[1].prosody == "prosody"


def test_corpus_without_speakers_requires_overlap_key(tmp_path):
    fields = enumerate(itertools.product(["train", "test"], EMOTIONS, range(2)))
    write_files(tmp_path, {f"{split}/{label}/{n}.wav": "" for n, (split, label, _) in fields})
    corpus, study = propose_keys(tmp_path)
    assert "columns" not in corpus and corpus["pattern"].startswith("{split}/{emotion}/")
    assert (study["folds"], study["allow_speaker_overlap"]) == ("split", "REQUIRED")


def test_split_directory_does_not_become_class(tmp_path):
    write_files(tmp_path, dict.fromkeys(["train/sad/1.wav", "train/happy/2.wav", "test/3.wav"], ""))
    assert propose_keys(tmp_path)[1]["target"] == "REQUIRED"


def test_workbook_gives_sheet_audio_directory_and_raters(tmp_path):
    rows = [(f"{speaker}_{take}.wav", speaker) for speaker in SPEAKERS for take in range(4)]
    write_files(tmp_path / "my wavs", dict.fromkeys(file for file, _ in rows))
    sheet = pd.DataFrame(rows, columns=["File name", "Subject"])
    sheet = sheet.assign(**{"Transcript": "so it goes", "Rater 1": [1, 3, 5, 4] * 4})
    sheet = sheet.assign(**{"Rater 2": [2, 3, None, 4.5] * 4, "ID": [1, 2] * 8, "Split": "half"})
    with pd.ExcelWriter(tmp_path / "ratings.xlsx") as book:
        sheet[:2].to_excel(book, sheet_name="pilot", index=False)
        sheet.to_excel(book, sheet_name="2024", index=False, startrow=2)
    settings, study, rows = load_proposal(tmp_path, tmp_path)
    assert (settings.audio_dir, settings.sheet) == (tmp_path / "my wavs", "2024")
    assert (study.target, study.classes) == (["Rater 1", "Rater 2"], None)
    assert sorted(set(rows["speaker"])) == SPEAKERS and set(rows["text"]) == {"so it goes"}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"language": ["de", "en"] * 2, "Split_Set": ["Train", "Test1"] * 2},
            {"target": "REQUIRED"},
        ),
        ({"label": ["train", "test"] * 2}, {"target": "REQUIRED"}),
        ({"y: #1": EMOTIONS * 2}, {"target": "y: #1"}),
        ({"label": ["de", "en"] * 2, "kind": EMOTIONS * 2}, {"target": "kind"}),
        ({"label": [0, 1, 0, 1], "kind": EMOTIONS * 2}, {"target": "kind"}),
        ({"valence": [1, 4, 7, 6]}, {"target": "valence", "task": "regression"}),
        (
            {
                "a1_A": [1, 2, 3, 4],
                "a2_A": [1, 2, 3, 5],
                "a1_V": [1, 2, 3, 7],
                "a2_V": [1, 2, 3, 6],
            },
            {"target": {"valence": ["a1_V", "a2_V"]}, "task": "regression"},
        ),
        (
            {"emotion_r1": [1, 2, 1, 2], "emotion_r2": [1, 1, 1, 2]},
            {"classes": {"class 1": [1], "class 2": [2]}, "ordered": False},
        ),
        ({"rater1": [1, 2, 8, 9], "rater2": [1, 2, 8, 7]}, {"classes": "REQUIRED"}),
    ],
)
def test_target_is_established_by_name_or_vocabulary(tmp_path, columns, expected):
    path = write_table(tmp_path / "a.csv", speaker=SPEAKERS, text="a b", **columns)
    assert {key: propose_keys(path)[1].get(key) for key in expected} == expected


def test_unnamed_speaker_and_text_are_required(tmp_path):
    path = write_table(tmp_path / "a.csv", no=SPEAKERS * 2, Line=list("abcdefgh"), y=EMOTIONS * 4)
    corpus, study = propose_keys(path)
    assert corpus["columns"] == {"speaker": "REQUIRED", "text": "REQUIRED"}
    assert study["lexical_features"].startswith("sentence-transformers/")


def test_listeners_are_not_proposed_as_speakers(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.wav", "b.wav"], ""))
    columns = {"file": ["a.wav", "b.wav"] * 2, "participant": [1, 1, 2, 2], "label": EMOTIONS * 2}
    corpus, _ = propose_keys(write_table(tmp_path / "a.csv", **columns))
    assert corpus["columns"] == {"speaker": "REQUIRED"}


@pytest.mark.parametrize(
    ("files", "times", "expected"),
    [
        ("long long", {"offset": [0, 1], "duration": [1, 1]}, {"columns": {"start": "offset"}}),
        (
            "long long",
            {"onset": [0, 1], "offset": [1, 2]},
            {"columns": {"start": "onset", "end": "offset"}},
        ),
        ("long long2", {"begin": [0, 1], "end": [1, 2]}, {"columns": {"start": "begin"}}),
        (
            "long long",
            {"start_ms": [0, 900], "end_ms": [900, 2000]},
            {"columns": {"start": "start_ms", "end": "end_ms"}, "time_unit": "ms"},
        ),
        ("long long", {"start": [0, 900], "end": [900, 2000]}, {"time_unit": "REQUIRED"}),
        (
            "a b",
            {"start": [60, 70], "end": [60.4, 70.4]},
            {"columns": {"their_start": "start", "their_end": "end"}},
        ),
    ],
)
def test_time_columns_are_checked_against_recordings(tmp_path, files, times, expected):
    files = [f"{stem}.wav" for stem in files.split()]
    write_files(tmp_path, dict.fromkeys(files))
    path = write_table(
        tmp_path / "t.csv", file=files, speaker=SPEAKERS[:2], label=EMOTIONS, **times
    )
    (corpus,) = yaml.safe_load(propose_config(path))["corpora"].values()
    assert corpus == {"format": "table", "path": str(path), **expected}


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["session1"] * 4, {"audio_dir": "REQUIRED"}),
        (["session2/x", "session2/y"] * 2, {"file": "**/{file}"}),
        (["session2/x"] * 4 + ["session2/y"] * 4, {"audio_dir": "REQUIRED"}),
    ],
)
def test_audio_of_another_session_is_not_proposed(tmp_path, directories, expected):
    files = [f"take{n}.wav" for n in range(4)]
    write_files(tmp_path, {f"{d}/{f}": "" for d, f in zip(directories, itertools.cycle(files))})
    path = write_table(
        tmp_path / "session2/a.csv", file=files, speaker=SPEAKERS, label=EMOTIONS * 2
    )
    assert propose_keys(path)[0] == {"format": "table", "path": str(path), **expected}


def test_template_transcripts_and_speaker_table_are_proposed(tmp_path):
    stems = [f"d{dialog}_{turn}" for dialog in (1, 2) for turn in (5, 6)]
    write_files(tmp_path, {f"wav/{stem}.wav": None for stem in stems})
    write_files(tmp_path, {f"txt/{stem}.txt": f"this is {stem}" for stem in stems})
    columns = {"Turn": [5, 6] * 2, "Dialog": [1, 1, 2, 2], "speaker": SPEAKERS}
    write_table(tmp_path / "a.csv", **columns, emotion=EMOTIONS * 2)
    write_table(tmp_path / "people.csv", SpeakerID=SPEAKERS, age=[20, 30, 40, 50])
    settings, _, rows = load_proposal(tmp_path, tmp_path)
    assert (settings.file, settings.text_file) == ("wav/d{Dialog}_{Turn}.wav", "txt/{stem}.txt")
    assert rows[["speaker", "text", "age"]].iloc[1].tolist() == ["bob", "this is d1_6", "30"]


@pytest.mark.parametrize(("test_speaker", "folds"), [("dee", "split"), ("ann", "speaker")])
def test_own_split_is_proposed_only_if_speakers_are_disjoint(tmp_path, test_speaker, folds):
    for split, speakers in {"train": SPEAKERS[:3], "test": [test_speaker]}.items():
        records = [
            {"file_name": f"{speaker}{label}.wav", "speaker_id": speaker, "label": label}
            for speaker, label in itertools.product(speakers, EMOTIONS)
        ]
        files = dict.fromkeys(record["file_name"] for record in records)
        write_files(tmp_path / split, files | {"metadata.jsonl": format_json_lines(*records)})
    _, study, rows = load_proposal(tmp_path, tmp_path)
    assert (study.folds, rows["split"].tolist()) == (folds, ["train"] * 6 + ["test"] * 2)


def test_split_directories_of_one_table_are_proposed(tmp_path):
    files = [f"{split}/{n}.wav" for split in ("train", "test") for n in range(2)]
    write_files(tmp_path, dict.fromkeys(files))
    write_table(tmp_path / "metadata.csv", file_name=files, speaker=SPEAKERS, label=EMOTIONS * 2)
    settings, study, _ = load_proposal(tmp_path, tmp_path)
    assert (settings.pattern, study.folds) == ("{split}/*.wav", "split")


def test_label_tier_and_speaker_table_are_proposed(tmp_path):
    grid = format_textgrid({name: TIERS[name] for name in ("words", "emotion")})
    for n in range(4):
        write_files(tmp_path, {f"long{n}.wav": None, f"long{n}.TextGrid": grid})
    write_table(tmp_path / "a.csv", file=[f"long{n}.wav" for n in range(4)], speaker=SPEAKERS)
    settings, study, rows = load_proposal(tmp_path, tmp_path)
    assert (settings.format, settings.tiers, study.target) == ("textgrid", ["emotion"], "emotion")
    assert rows.groupby("speaker").size().to_dict() == dict.fromkeys(SPEAKERS, 2)


def test_kaldi_splits_and_recipe_directory_are_proposed(tmp_path):
    for split, speakers in {"train": SPEAKERS[:2], "test": SPEAKERS[2:]}.items():
        tables = {"wav.scp": "wav/{}.wav", "utt2spk": "{}"}
        files = {
            name: "".join(f"u{speaker} {value.format(speaker)}\n" for speaker in speakers)
            for name, value in tables.items()
        }
        write_files(tmp_path / "data" / split, files)
    write_files(tmp_path, {f"wav/{speaker}.wav": None for speaker in SPEAKERS})
    corpus, _ = propose_keys(tmp_path / "data")
    rows = load_corpus("mine", CorpusSettings(**corpus), tmp_path / ".cache").rows
    assert corpus["audio_dir"] == str(tmp_path) and rows["speaker"].tolist() == SPEAKERS


def test_label_files_are_not_proposed_as_transcripts(tmp_path):
    for speaker, emotion in itertools.product(SPEAKERS, EMOTIONS):
        write_files(tmp_path, {f"{speaker}_{emotion}.wav": "", f"{speaker}_{emotion}.txt": emotion})
    assert "text_file" not in propose_keys(tmp_path)[0]


def test_invalid_path_error_names_cause(tmp_path):
    assert "does not exist" in get_error_message(propose_config, tmp_path / "nothing")
    assert "no recordings and no table" in get_error_message(propose_config, tmp_path)
    assert "one recording" in get_error_message(propose_config, write_recording(tmp_path / "a.wav"))


NAME_TOKENS = ["a", "s1", "sad", "happy", "train", "test", "7", "_", "-", " ", "{", "b/", "x.y"]
HEADERS = [
    "file",
    "id",
    "speaker",
    "text",
    "label",
    "valence",
    "rater1",
    "rater2",
    "start",
    "offset",
]
HEADERS += ["duration", "split", "x"]
CELLS = ["", "NA", "1", "2.5", "sad", "happy", "train", "test", "a b", "a.wav", "b/", "1:2"]


@hypothesis_settings(SEEDED, max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from(NAME_TOKENS), min_size=1, max_size=4).map("".join), max_size=5
    ),
    st.dictionaries(
        st.sampled_from(HEADERS), st.lists(st.sampled_from(CELLS), min_size=4, max_size=4)
    ),
)
def test_arbitrary_directory_gives_config_or_user_error(tmp_path_factory, stems, columns):
    directory = tmp_path_factory.mktemp("corpus")
    write_files(directory, {f"{stem}.wav": "" for stem in stems})
    if columns:
        write_table(directory / "table.csv", **columns)
    try:
        text = propose_config(directory)
    except UserError as error:
        assert error.problems
    else:
        config = yaml.safe_load(text)
        assert "REQUIRED" in text or Config.model_validate(config).corpora
