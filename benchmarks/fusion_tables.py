"""Write two corpus tables that pair RAVDESS's recordings with texts that were not spoken in them.

Usage: python -m benchmarks.fusion_tables RAVDESS_DIRECTORY MELD_TABLE

xor.csv: calm or angry speech with the word "good" or "bad". The label is whether they agree.
paired.csv: each recording with a random line of MELD that has the same valence.
"""

import argparse
from pathlib import Path

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.load import read_raw_corpus


def write_tables() -> None:
    """Write xor.csv and paired.csv to the working directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess", type=Path)
    parser.add_argument("meld", type=Path)
    arguments = parser.parse_args()
    corpus = read_raw_corpus(CorpusSettings(format="ravdess", path=arguments.ravdess)).rows
    corpus = corpus[corpus["channel"] == "speech"]
    emotions, is_good = corpus["emotion"], corpus["repetition"] == "01"
    rows = corpus[["id", "file", "speaker"]]

    labels = (is_good == (emotions == "calm")).map({True: "sincere", False: "sarcastic"})
    xor = rows.assign(text=is_good.map({True: "good", False: "bad"}), label=labels)
    xor[emotions.isin(["calm", "angry"])].to_csv("xor.csv", index=False)

    rows["label"] = corpus["valence"]
    for label, lines in pd.read_csv(arguments.meld).groupby("Sentiment")["Utterance"]:
        is_selected = rows["label"] == label
        rows.loc[is_selected, "text"] = lines.sample(is_selected.sum(), random_state=0).to_numpy()
    rows.to_csv("paired.csv", index=False)


if __name__ == "__main__":
    write_tables()
