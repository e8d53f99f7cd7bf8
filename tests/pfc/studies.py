"""Small synthetic studies, run in this process as the workflow's jobs would run them."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.config.project import Config
from howsaid.features.extraction import extract_shard
from howsaid.pfc.study import score_features
from howsaid.planning.project import plan_project
from howsaid.reports.pfc.page import write_report

STUDY = {"corpus": "c", "prosody": "tone", "content": "phrase", "feature_sets": ["mine.csv"]}


def create_tables(tones=("ask", "tell"), phrases=("one", "two", "three"), speaker_count=8):
    """Return a corpus without recordings, and features that depend on one column each."""
    rows = pd.DataFrame(
        product([f"s{number}" for number in range(speaker_count)], tones, phrases),
        columns=["speaker", "tone", "phrase"],
    )
    rows.insert(0, "id", [f"u{number:03}" for number in rows.index])
    rows["text"] = rows["phrase"]
    generator = np.random.default_rng(0)
    features = rows[["id"]].assign(constant=1)
    for name, column in {"f0_rise": "tone", "vowel": "phrase", "timbre": "speaker"}.items():
        features[name] = rows[column].factorize()[0] + 0.2 * generator.normal(size=len(rows))
    for number in range(20):
        features[f"noise_{number}"] = generator.normal(size=len(rows))
    return rows, features


def write_inputs(rows, features, directory=Path(), **settings):
    rows.to_csv(directory / "corpus.csv", index=False)
    features.to_csv(directory / "mine.csv", index=False)
    corpora = {"c": {"format": "table", "path": "corpus.csv"}}
    return {"corpora": corpora, "pfc": {"s": STUDY | settings}}


def plan_study(config):
    return plan_project(Config(**config)).pfc["s"]


def run_study(config, report=True):
    project = plan_project(Config(**config))
    for shard in project.features.shards.values():
        if not shard.path.exists():
            extract_shard(shard)
    plan = project.pfc["s"]
    for name, feature_set in plan.feature_sets.items():
        score_features(feature_set.task, plan.directory / name)
    if report:
        write_report(plan)
    return plan.directory.absolute()
