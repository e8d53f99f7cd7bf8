"""A score group's result in sentences. Significance always means the Holm-adjusted p."""

import math

import pandas as pd

from howsaid.reports.fusion.results import join_words
from howsaid.reports.fusion.scores import CONCATENATION_MARK, MODALITY_MARKS, Scores
from howsaid.reports.labels import isolate_label
from howsaid.reports.pages import format_score


def list_findings(scores: Scores) -> list[str]:
    """Return the paragraphs on `scores`: the best system, fusion, test sets and noise."""
    results = scores.results
    prefix = f"For {isolate_label(scores.title)}: " if scores.title else ""
    best = scores.find_best_system(results.metric_key)
    if best is None:
        return [f"{prefix}{results.metric_label} is undefined for every system."]
    paragraphs = (
        [
            prefix + _describe_best_system(scores, best),
            *_compare_with_best(scores, best),
            *_describe_context(scores, best),
        ],
        _compare_modalities(scores),
        [*_describe_test_sets(scores, best), *_describe_robustness(scores)],
    )
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _describe_best_system(scores: Scores, best: str) -> str:
    results, plan = scores.results, scores.results.plan
    verb = "scores highest, with" if len(scores.summary) > 1 else "reaches"
    if plan.warnings:
        test_data = "the corpus's test split"
    else:
        unit = "corpora" if plan.study.settings.folds == "corpus" else "speakers"
        test_data = f"{unit} left out of training"
    return (
        f"{isolate_label(results.labels[best])} {verb} a {results.metric_label} of "
        f"{_format_score(scores, scores.summary.loc[[best]], f' on {test_data}')}."
    )


def _format_score(scores: Scores, table: pd.DataFrame, scope: str) -> str:
    """Format the score in the only row of `table`, then `scope`, then the interval."""
    row, key = table.iloc[0], scores.results.metric_key
    interval = scores.format_interval(row, key)
    return (
        scores.format_value(row[key], key) + scope + f" (95% interval {interval})" * bool(interval)
    )


def _describe_context(scores: Scores, best: str) -> list[str]:
    key, sentences = scores.results.metric_key, []
    if scores.chance is not None:
        sentences.append(f"Guessing gives {format_score(scores.chance)}.")
    elif raters := scores.rater_agreement:
        sentences.append(f"One rater against the others reaches {format_score(raters[key])}.")
    # A prediction that is unrelated to a continuous label has a correlation of 0.
    if scores.summary[[key, f"{key}_low"]].min(axis=1)[best] <= (scores.chance or 0):
        sentences.append("Chance is not excluded, so the models may have learned nothing.")
    return sentences


def _describe_test_sets(scores: Scores, best: str) -> list[str]:
    transfer = scores.get_table("transfer")
    texts = [
        _format_score(scores, rows, f" on the test set {isolate_label(str(name))}")
        for name, rows in transfer[transfer["method"] == best].groupby("test_set", sort=False)
    ]
    return (
        [f"{scores.results.format_systems([best])} reaches {join_words(texts)}."] if texts else []
    )


def _describe_robustness(scores: Scores) -> list[str]:
    key, sentences = scores.results.metric_key, []
    table = scores.get_table("robustness").dropna(subset=key)
    noisiest = table[table["snr_db"] == table["snr_db"].min()]
    for source, rows in noisiest.groupby("source", sort=False):
        best = rows.nlargest(1, key)
        name = scores.results.format_systems([best["method"].item()])
        sentences.append(
            f"With the noise {isolate_label(str(source))} at {best['snr_db'].item():g} dB, {name} "
            f"{'does best, with' if len(rows) > 1 else 'reaches'} "
            f"{_format_score(scores, best, '')}."
        )
    return sentences


def _compare_with_best(scores: Scores, best: str) -> list[str]:
    results = scores.results
    others = [name for name in results.ranking if name != best]
    if scores.is_better(best, others):
        rest = results.format_systems(others) if len(others) == 1 else "every other system"
        return [f"It is significantly better than {rest}."]
    untested: dict[str, list[str]] = {}
    tied = []
    for name in others:
        if math.isnan((test := scores.get_test(best, name))["p_holm"]):
            untested.setdefault(test["note"], []).append(name)
        elif not scores.is_better(best, [name]):
            tied.append(name)
    sentences = [
        f"There is no test against {results.format_systems(names)}: {note}."
        for note, names in untested.items()
    ]
    if tied:
        names = results.format_systems(tied, limit=20)
        sentences.insert(0, f"It cannot be told from {names} (adjusted p ≥ .05).")
    return sentences


def _compare_modalities(scores: Scores) -> list[str]:
    results, references = scores.results, scores.reference_systems
    key, systems = results.metric_key, results.plan.study.systems
    acoustic, lexical = (references[mark] for mark in MODALITY_MARKS.values())
    fused = [name for name, system in systems.items() if len(system.inputs) > 1]
    sentences = []
    voice, words = (names and scores.find_best_system(key, names) for names in (acoustic, lexical))
    if voice and words:
        first, second = (
            scores.format_value(scores.summary.at[name, key], key)
            + (f" ({results.short_labels[name]})" if len(names) > 1 else "")
            for name, names in ((voice, acoustic), (words, lexical))
        )
        differs = scores.is_better(voice, [words]) or scores.is_better(words, [voice])
        verdict = f", a difference that is {'' if differs else 'not '}significant"
        sentences.append(
            f"Voice alone gives {first} and words alone {second}"
            f"{verdict if _has_paired_tests(scores, [voice], [words]) else ''}."
        )
    if acoustic and lexical:
        sentences += _compare_fusion(scores, fused, acoustic + lexical, "both single modalities")
    else:
        noun = "voice alone" if acoustic else "words alone"
        sentences += _compare_fusion(scores, fused, acoustic + lexical, noun)
    poolings = [name for name in fused if systems[name].method not in ("concat", "baseline")]
    concatenations = references[CONCATENATION_MARK]
    return sentences + _compare_fusion(scores, poolings, concatenations, "plain concatenation")


def _has_paired_tests(scores: Scores, names: list[str], others: list[str]) -> bool:
    p_values = (scores.get_test(name, other)["p_holm"] for name in names for other in others)
    return not all(map(math.isnan, p_values))


def _compare_fusion(scores: Scores, names: list[str], others: list[str], noun: str) -> list[str]:
    if not _has_paired_tests(scores, names, others):
        return []
    if better := [name for name in names if scores.is_better(name, others)]:
        verb = "are" if len(better) > 1 else "is"
        return [f"{scores.results.format_systems(better)} {verb} significantly better than {noun}."]
    return [f"No fusion method is significantly better than {noun}."]
