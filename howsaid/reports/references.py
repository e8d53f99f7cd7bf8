"""Writing a study's methods.tex with the bibliography that it cites."""

import re
from importlib.resources import files
from pathlib import Path

from howsaid.reports.latex import add_engine_comment
from howsaid.storage import write_text

CORPUS_CITATIONS = {
    "iemocap": ["busso2008iemocap"],
    "ravdess": ["livingstone2018ravdess"],
    "emodb": ["burkhardt2005emodb"],
    "cremad": ["cao2014cremad"],
    "meld": ["poria2019meld"],
}
FEATURE_SET_CITATIONS = {
    "initial": ["fishman2018criterion", "boersma2018praat", "jadoul2018parselmouth"],
    "is11": ["eyben2010opensmile", "schuller2011interspeech"],
    "egemaps": ["eyben2010opensmile", "eyben2016gemaps"],
    "compare": ["eyben2010opensmile", "schuller2016interspeech"],
}
MODEL_TYPE_CITATIONS = {
    "whisper": ["radford2023whisper"],
    "wav2vec2": ["baevski2020wav2vec"],
    "bert": ["devlin2019bert"],
    "roberta": ["liu2019roberta"],
}
METRIC_CITATIONS = {"ccc": ["lin1989concordance"]}


def format_citation(*keys: str) -> str:
    r"""Return a citation of the catalog's `keys`, or "" if there are none.

    >>> print("RAVDESS" + format_citation(*CORPUS_CITATIONS.get("ravdess", [])))
    RAVDESS~\cite{livingstone2018ravdess}
    """
    return rf"~\cite{{{','.join(keys)}}}" if keys else ""


def read_catalog() -> dict[str, str]:
    """Return the BibTeX source of every citable work, by key."""
    catalog = files("howsaid.reports").joinpath("templates/references.bib").read_text("utf-8")
    return {match[1]: match[0] for match in re.finditer(r"(?ms)^@\w+\{(\w+),.*?^\}\n", catalog)}


def write_methods(source: str, directory: Path) -> None:
    """Write the LaTeX `source` as methods.tex in `directory`, and its works as references.bib.

    Raises:
        KeyError: If `source` cites a key that is not in the catalog.
    """
    catalog = read_catalog()
    keys = [key for cited in re.findall(r"\\cite\{(.*?)\}", source) for key in cited.split(",")]
    entries = [catalog[key] for key in dict.fromkeys(keys)]
    write_text(add_engine_comment(source.rstrip() + "\n"), directory / "methods.tex")
    write_text("\n".join(entries), directory / "references.bib")
