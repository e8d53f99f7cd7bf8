import shutil

import pandas as pd
from praatio.textgrid import IntervalTier, Textgrid

from tests.features.signals import create_clip, synthesize_tone
from tests.pfc.studies import STUDY

REPORT_JOBS = {"report_pfc": 1, "write_index": 1}


def test_changed_input_reruns_only_dependent_jobs(project):
    audio = project.directory / "הקלטות שלי"
    audio.mkdir()
    rows = pd.DataFrame(
        {"file": f"{speaker}{tone}.wav", "speaker": speaker, "tone": tone, "end_hz": end + speaker}
        for speaker in range(6)
        for tone, end in {"שאלה": 200, "חיווי": 90}.items()
    )
    for row in rows.itertuples():
        create_clip(audio / row.file, synthesize_tone(120, row.end_hz, syllables=2))
    corpus = {"format": "table", "path": "corpus.csv", "audio_dir": audio.name}
    study = STUDY | {"content": None, "feature_sets": ["initial", "גובה.csv"]}

    def write_project(rows=rows, measured=rows, **settings):
        rows.drop(columns="end_hz").to_csv(project.directory / "corpus.csv", index=False)
        measured.to_csv(project.directory / "גובה.csv", index=False)
        project.write_config({"corpora": {"c": corpus}, "pfc": {"s": study | settings}})

    def count_jobs_after(**changes):
        write_project(**changes)
        return project.count_jobs()

    write_project()
    project.run_workflow()
    directory = project.results / "pfc" / "s"
    assert pd.read_csv(directory / "גובה" / "ranking.csv")["feature"].tolist() == ["end_hz"]
    assert len(pd.read_parquet(directory / "initial" / "features.parquet")) == 12
    shutil.rmtree(project.directory / ".snakemake")

    assert count_jobs_after() == {}
    assert count_jobs_after(bins=10) == {"score_features": 2, **REPORT_JOBS}
    assert count_jobs_after(measured=rows.assign(end_hz=range(12))) == {
        "score_features": 1,
        **REPORT_JOBS,
    }
    relabeled = rows.assign(tone=["חיווי", *rows["tone"][1:]])
    assert count_jobs_after(rows=relabeled) == {
        "write_corpus": 1,
        "score_features": 2,
        **REPORT_JOBS,
    }

    assert count_jobs_after(feature_sets=["initial"]) == REPORT_JOBS
    project.run_workflow()
    assert not list(directory.rglob("גובה*"))

    grid = Textgrid()
    grid.addTier(IntervalTier("syllables", [(0.2, 0.7, "מה")], 0, 0.9))
    grid.save(str(audio / "0שאלה.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    assert project.count_jobs() == {"extract_features": 1, "score_features": 1, **REPORT_JOBS}
