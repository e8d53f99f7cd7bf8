from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from howsaid import pfc_scores
from howsaid.config.loading import load_config
from howsaid.config.yaml_file import read_yaml
from howsaid.errors import UserError
from howsaid.features import spec
from howsaid.pfc import projection
from howsaid.planning.project import plan_project
from howsaid.storage import read_json
from tests.features.signals import create_clip, synthesize_tone
from tests.pfc.studies import STUDY, create_tables, plan_study, run_study, write_inputs

DEMO = Path(__file__).parents[2] / "demo" / "questions"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_ranking(directory):
    return pd.read_csv(directory / "ranking.csv", index_col="feature")


@pytest.mark.parametrize("scoring", [{}, {"bins": 7}, {"binning": "width"}])
def test_written_features_reproduce_written_scores(scoring):
    rows, features = create_tables()
    directory = run_study(write_inputs(rows, features, **scoring), report=False) / "mine"
    ranking, stored = read_ranking(directory), pd.read_parquet(directory / "features.parquet")
    assert list(ranking.columns[:4]) == ["family", "pfc", "prosodic", "f1"]
    assert ranking["pfc"].is_monotonic_decreasing
    assert ranking["prosodic"][["f0_rise", "vowel", "timbre"]].tolist() == [True, False, False]
    assert ranking["content_pfc"].idxmax() == "vowel"
    assert ranking["speaker_pfc"].idxmax() == "timbre"
    recomputed = pfc_scores(stored, rows.set_index("id")["tone"], **scoring)
    assert recomputed.to_dict() == pytest.approx(ranking["pfc"].to_dict(), rel=1e-12)
    agreement = read_json(directory / "findings.json")["agreement"]
    assert agreement["r"] == pytest.approx(ranking["pfc"].corr(ranking["f1"]))


def test_fixed_threshold_replaces_permutations():
    ranking = read_ranking(
        run_study(write_inputs(*create_tables(), threshold=50), report=False) / "mine"
    )
    assert not ranking["prosodic"].any()
    assert ranking["p"].isna().all()


def test_result_files_are_independent_of_row_order():
    def compute_files(rows, features):
        directory = run_study(write_inputs(rows, features), report=False) / "mine"
        return {path.name: path.read_bytes() for path in directory.iterdir()}

    rows, features = create_tables()
    assert compute_files(rows, features) == compute_files(
        rows[::-1], features.sample(frac=1, random_state=0)
    )


def test_sampling_affects_only_tsne(monkeypatch):
    config = write_inputs(*create_tables())
    complete = read_json(run_study(config, report=False) / "mine" / "findings.json")
    monkeypatch.setattr(projection, "MAX_POINTS", 10)
    sampled = read_json(run_study(config, report=False) / "mine" / "findings.json")
    assert [len(findings.pop("tsne")["id"]) for findings in (complete, sampled)] == [48, 10]
    assert complete == sampled


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prosody": "tones"}, r"pfc\.s\.prosody: .* no column 'tones'\. Did you mean 'tone'"),
        ({"content": "phrases"}, r"pfc\.s\.content: .* no column 'phrases'"),
        ({"where": {"tone": "ask"}}, r"pfc\.s\.prosody: .* only the class 'ask'"),
        ({"where": {"phrase": "one"}}, r"pfc\.s\.content: .* remove `content`"),
        ({"prosody": "id"}, "48 different values in 48 utterances"),
        ({"content": "id"}, "look like ids"),
        ({"content": "Tone"}, "the prosody column too"),
        ({"feature_sets": ["is11"]}, "no recordings"),
        ({"feature_sets": ["is12"]}, "Did you mean 'is11'"),
        ({"feature_sets": ["yours.csv"]}, r"no file yours\.csv"),
        ({"feature_sets": ["mine.csv", "./mine.csv"]}, "that name is taken"),
        ({"feature_sets": ["corpus.csv"]}, "no column of numbers"),
    ],
)
def test_invalid_setting_is_rejected_at_planning(settings, message):
    with pytest.raises(UserError, match=message):
        plan_study(write_inputs(*create_tables(), **settings))


def test_rows_without_class_are_excluded_with_reason():
    rows, features = create_tables()
    rows.loc[:3, "tone"] = ["", "ask|tell", "ask|ask", "ask"]
    rows.loc[3, "phrase"] = ""
    plan = plan_study(write_inputs(rows, features))
    assert dict(plan.left_out.to_numpy()) == {
        "u000": "'tone' is blank",
        "u001": "raters disagree on 'tone'",
        "u003": "'phrase' is blank",
    }
    assert plan.summary[:2] == [
        "45 utterances by 8 speakers; 3 left out",
        "Prosody: ask (22), tell (23)",
    ]


def test_score_stamp_depends_on_exactly_its_inputs():
    rows, features = create_tables()

    def compute_stamp(rows=rows, features=features, **settings):
        return (
            plan_study(write_inputs(rows, features, **settings)).feature_sets["mine"].stamp.digest
        )

    def change_first_cell(table, column):
        return table.assign(**{column: [table[column].iloc[-1], *table[column][1:]]})

    stamps = [compute_stamp(), compute_stamp(features=change_first_cell(features, "vowel"))]
    stamps += [
        compute_stamp(change_first_cell(rows, column)) for column in ("tone", "phrase", "speaker")
    ]
    stamps += [
        compute_stamp(bins=9),
        compute_stamp(binning="width"),
        compute_stamp(threshold=1),
        compute_stamp(content=None),
    ]
    stamps.append(compute_stamp(where={"phrase": ["one", "two"]}))
    assert len(set(stamps)) == len(stamps)
    assert compute_stamp(change_first_cell(rows, "text")[::-1]) == stamps[0]


def test_degenerate_clips_are_counted_as_missing(tmp_path):
    (tmp_path / "audio").mkdir()
    waveforms = {
        f"s{speaker}_{tone}": synthesize_tone(
            100 + 9 * speaker, end + 9 * speaker, syllables=3 + speaker % 2
        )
        for speaker in range(8)
        for tone, end in {"ask": 180, "tell": 80}.items()
    }
    waveforms["s0_ask"], waveforms["s1_ask"] = np.zeros(8000), waveforms["s1_ask"][5000:5320]
    waveforms["s2_tell"] = 0.1 * np.random.default_rng(0).normal(size=8000)
    for name, samples in waveforms.items():
        create_clip(tmp_path / "audio" / f"{name}.wav", samples)
    corpus = {"format": "folder", "path": "audio", "pattern": "{speaker}_{tone}.wav"}
    study = STUDY | {"content": None, "feature_sets": ["initial", "egemaps"]}
    directory = run_study({"corpora": {"c": corpus}, "pfc": {"s": study}}, report=False)
    initial, egemaps = read_ranking(directory / "initial"), read_ranking(directory / "egemaps")
    assert initial["missing"].to_dict() == {
        name: 2 + name.startswith("f0") for name in initial.index
    }
    assert set(egemaps["missing"]) == {2}
    assert initial["pfc"].notna().all()
    assert initial.loc["f0_centroid", "f1"] == 1


def test_f0_outscores_energy_and_mfcc_on_demo():
    corpus = {"format": "folder", "path": DEMO, "pattern": "{speaker}_{phrase}_{tone}.opus"}
    study = STUDY | {"feature_sets": ["initial", "is11"]}
    directory = run_study({"corpora": {"c": corpus}, "pfc": {"s": study}}, report=False)
    for name, count in {"initial": 49, "is11": 4368}.items():
        ranking = read_ranking(directory / name)
        best = ranking.groupby("family")["pfc"].max()
        assert len(ranking) == count
        assert best["F0"] > 10 * best[["Energy", "MFCC"]].max()


def test_ravdess_ranking_agrees_with_f1_and_ranks_f0_first(real_data):
    def compute_findings(*emotions):
        corpus = {"format": "ravdess", "path": real_data / "ravdess"}
        study = {"prosody": "emotion", "content": "sentence", "where": {"emotion": emotions}}
        config = {"corpora": {"c": corpus}, "pfc": {"s": STUDY | study | {"feature_sets": "is11"}}}
        return read_json(run_study(config, report=False) / "is11" / "findings.json")

    assert compute_findings("calm", "angry")["agreement"]["r"] >= 0.75
    assert compute_findings("sad", "surprised")["ranking"]["family"][:5] == ["F0"] * 5


def test_unknown_speakers_count_in_pfc_but_not_in_speaker_statistics():
    rows, features = create_tables()
    rows["speaker"] = rows["speaker"].replace({"s0": "Unknown", "s1": "Unknown"})
    is_known = rows["speaker"] != "Unknown"

    def compute_results(rows):
        directory = run_study(write_inputs(rows, features, binning="width"), report=False) / "mine"
        return read_ranking(directory).sort_index(), read_json(directory / "findings.json")

    # Width bins are equal in both studies if known speakers have each feature's extremes.
    features.loc[~is_known, features.columns[2:]] = features[is_known].iloc[:12, 2:].to_numpy()
    (ranking, findings), (known_ranking, known_findings) = map(
        compute_results, (rows, rows[is_known])
    )
    columns = ["f1", "speaker_pfc", "rank_low", "rank_high"]
    pd.testing.assert_frame_equal(ranking[columns], known_ranking[columns])
    assert findings["held_out"] == known_findings["held_out"]
    assert not ranking["pfc"].equals(known_ranking["pfc"])
    summary = plan_study(write_inputs(rows, features)).summary
    assert summary[0] == "48 utterances by 6 speakers"
    assert "12 utterances is not one identified person (Unknown)" in summary[-1]
    with pytest.raises(UserError, match="no row identifies its speaker"):
        plan_study(write_inputs(rows.assign(speaker="unknown"), features))


EXTRACTOR_SOURCE = """
class Duration:
    input_type = "audio"

    def extract_features(self, items, device):
        return ([clip.seconds, 1] for clip in items)
"""


@pytest.fixture
def custom_config(tmp_path):
    rows, features = create_tables(phrases=["one", "two"], speaker_count=3)
    generator = np.random.default_rng(0)
    Path("arrays").mkdir()
    for row in rows.itertuples():
        samples = 0.1 * generator.normal(size=8000 if row.tone == "ask" else 4000)
        create_clip(tmp_path / f"{row.id}.wav", samples)
        np.save(f"arrays/{row.id}.npy", [[row.Index, 0], [row.Index + 4, 0]])
    Path("extractors.py").write_text(EXTRACTOR_SOURCE)
    feature_sets = ["extractors.py:Duration", {"path": "arrays/{id}.npy"}, {"path": "mine.csv"}]
    settings = {"feature_sets": feature_sets, "content": None, "where": {"phrase": "one"}}
    return write_inputs(rows.assign(file=rows["id"] + ".wav"), features, **settings)


def test_custom_extractor_and_stored_arrays_are_scored_for_selected_rows_only(custom_config):
    shards = plan_project(load_config(custom_config)).features.shards.values()
    assert [len(shard.ids) for shard in shards] == [6, 6]
    directory = run_study(custom_config, report=False)
    durations = pd.read_parquet(directory / "Duration" / "features.parquet")
    assert durations.to_dict("list") == {"feature_0": [0.5, 0.25] * 3, "feature_1": [1] * 6}
    assert read_ranking(directory / "Duration").loc["feature_0", "f1"] == 1
    pooled = pd.read_parquet(directory / "arrays" / "features.parquet")
    assert pooled.loc["u002", ["feature_0_mean", "feature_0_std"]].tolist() == [4, 2]
    assert "f0_rise" in read_ranking(directory / "mine").index


def test_resolved_config_reproduces_study_in_empty_directory(custom_config, tmp_path):
    Path("config.resolved.yaml").write_text(plan_study(custom_config).resolved_config, "utf-8")
    resolved_config = read_yaml(Path("config.resolved.yaml"))
    assert resolved_config["pfc"]["s"]["binning"] == "quantile"
    expected = run_study(custom_config, report=False)
    Path("empty").mkdir()
    with chdir("empty"):
        actual = run_study(resolved_config, report=False)
    assert actual == tmp_path / "empty" / "results" / "pfc" / "s"
    for name in ("Duration", "arrays", "mine"):
        assert read_ranking(actual / name).equals(read_ranking(expected / name))


def test_findings_record_library_versions_of_the_extraction(custom_config, monkeypatch):
    custom_config["pfc"]["s"]["feature_sets"] = ["egemaps"]
    run_study(custom_config, report=False)
    # A patch release keeps the cached features.
    patch_version = version("opensmile") + ".post1"
    find_version = spec._find_version
    monkeypatch.setattr(
        spec,
        "_find_version",
        lambda name: patch_version if name == "opensmile" else find_version(name),
    )
    findings = read_json(run_study(custom_config, report=False) / "egemaps" / "findings.json")
    assert findings["source"]["versions"]["opensmile"] == version("opensmile")
