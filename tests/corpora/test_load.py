import subprocess
import sys
from pathlib import Path

from tests.corpora.factories import load_test_corpus

DEMO = Path(__file__).parents[2] / "demo"


def test_loading_imports_no_heavy_library():
    code = "import sys, howsaid.corpora.load, howsaid.features.words; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "scipy", "gensim", "audformat"} & set(modules)


def test_demo_corpora_load_completely(tmp_path):
    valence = load_test_corpus(tmp_path, "table", DEMO / "valence" / "utterances.csv")
    assert valence.rows.groupby("session")["speaker"].nunique().tolist() == [2] * 5
    speaker_counts = valence.rows.groupby("text")["speaker"].nunique()
    assert speaker_counts.min() == 1 < speaker_counts.max()
    questions = load_test_corpus(
        tmp_path, "folder", DEMO / "questions", pattern="{speaker}_{phrase}_{prosody}"
    )
    assert len(questions.clips) == 252
    assert questions.rows[["speaker", "phrase", "prosody"]].nunique().tolist() == [36, 3, 2]
    assert not valence.notes and not questions.notes
    assert sum(path.stat().st_size for path in DEMO.rglob("*.*")) < 5e6
