"""Choosing the utterances of a study and of its test sets, from one corpus or several."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.audio.clip import Clip
from howsaid.config.base import Cell
from howsaid.config.fusion import FusionSettings
from howsaid.corpora.cells import find_name
from howsaid.corpora.corpus import matches_value
from howsaid.corpora.duplicates import find_copies
from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.corpora.validation import require_plausible_target
from howsaid.errors import UserError, format_list
from howsaid.experiment.spec import SystemSpec
from howsaid.planning.corpus import CorpusPlan
from howsaid.targets.base import Labels, Target
from howsaid.targets.ratings import Ratings, split_rater_cells


@dataclass(frozen=True, eq=False)
class RowSelection:
    """Rows of some corpora, sorted by id, so that their order in a file has no effect.

    Attributes:
        corpora: By name.
        rows: `id` and `speaker` (prefixed if pooled), `source_corpus`, `source_id`,
            `speaker_key`, `is_unknown_speaker`, and the other columns that were asked for.
        ratings: By target name, the raters' values of each row.
        left_out: The `id` and `reason` of the rows that were removed.
    """

    corpora: Mapping[str, CorpusPlan]
    rows: pd.DataFrame
    ratings: Ratings
    left_out: pd.DataFrame

    def get_clips(self) -> dict[str, Clip]:
        """Return the recording of each row that has one, by `id`."""
        clips = {name: plan.corpus.clips for name, plan in self.corpora.items()}
        keys = zip(
            *(self.rows[c].tolist() for c in ("id", "source_corpus", "source_id")), strict=True
        )
        return {name: clips[corpus][key] for name, corpus, key in keys if key in clips[corpus]}

    def exclude_rows(self, reasons: Sequence[str] | np.ndarray) -> RowSelection:
        """Remove the rows whose entry in `reasons` is not "", and refuse to remove all."""
        reasons = np.asarray(reasons, object)
        is_kept = reasons == ""
        if is_kept.all():
            return self
        if not is_kept.any():
            counts = format_list((f"{n:,}: {why}" for why, n in Counter(reasons).items()), limit=4)
            raise UserError(
                f"no row can be used ({counts}). Check `target`, `where` and `columns`."
            )
        indices = np.flatnonzero(is_kept)
        values = {name: [rows[i] for i in indices] for name, rows in self.ratings.values.items()}
        rows = self.rows.iloc[indices].reset_index(drop=True)
        excluded = pd.DataFrame({"id": self.rows["id"][~is_kept], "reason": reasons[~is_kept]})
        return RowSelection(
            self.corpora,
            rows,
            replace(self.ratings, ids=rows["id"].tolist(), values=values),
            pd.concat([self.left_out, excluded], ignore_index=True),
        )


def select_rows(
    corpora: Mapping[str, CorpusPlan],
    where: dict[str, list[Cell]],
    target_columns: dict[str, list[str]],
    extra_columns: Iterable[str],
    key: str,
) -> RowSelection:
    """Pool the rows of `corpora` that match `where`.

    Args:
        corpora: By name. With several, ids, speakers and sessions get the prefix `<corpus>/`.
        where: The setting of that name.
        target_columns: The raters' columns of each target.
        extra_columns: Columns to keep; blank for a corpus that lacks one.
        key: The config key of the study or test set, for messages.
    """
    tables, skipped, extra_columns = [], [], list(extra_columns)
    values: dict[str, list[list[str]]] = {name: [] for name in target_columns}
    conditions = _distribute_conditions(corpora, where, f"{key}.where")
    for name in sorted(corpora, key=lambda name: f"{name}/"):
        corpus, prefix = corpora[name].corpus, f"{name}/" if len(corpora) > 1 else ""
        rows = corpus.select_rows(conditions[name], f"{key}.where").sort_values("id")
        for target_name, names in target_columns.items():
            columns = [corpus.get_column(column, f"{key}.target") for column in names]
            for column in columns:
                require_plausible_target(column)
            cells = {str(column.name): column.loc[rows.index].tolist() for column in columns}
            values[target_name] += split_rater_cells(cells)
        table = pd.DataFrame(
            {c: rows.get(find_name(c, rows.columns), "") for c in extra_columns}, rows.index
        )
        if prefix:
            table["corpus"] = name
        unknown_speakers = list(filter(is_unknown_speaker, rows["speaker"].unique()))
        table = table.assign(
            id=prefix + rows["id"],
            speaker=prefix + rows["speaker"],
            source_corpus=name,
            source_id=rows["id"],
            speaker_key=f"{name}/" + rows["speaker"],
            is_unknown_speaker=rows["speaker"].isin(unknown_speakers),
        )
        if "session" in rows:
            table["session"] = (prefix + rows["session"]).where(rows["session"] != "", "")
        tables.append(table)
        skipped.append(corpus.skipped.assign(id=prefix + corpus.skipped["id"]))
    pooled = pd.concat(tables, ignore_index=True).fillna("")
    ratings = Ratings(pooled["id"].tolist(), values, target_columns)
    return RowSelection(corpora, pooled, ratings, pd.concat(skipped, ignore_index=True))


def _distribute_conditions(
    corpora: Mapping[str, CorpusPlan], where: dict[str, list[Cell]], key: str
) -> dict[str, dict[str, list[Cell]]]:
    """Return `where` for each of `corpora`, without the values that only the others hold."""
    conditions: dict[str, dict[str, list[Cell]]] = {name: {} for name in corpora}
    for column, values in where.items():
        matched = {}
        for name, plan in corpora.items():
            cells = plan.corpus.get_column(column, f"{key}.{column}").unique()
            matched[name] = [v for v in values if any(matches_value(cell, v) for cell in cells)]
        unmatched = [v for v in values if all(v not in found for found in matched.values())]
        for name in corpora:
            conditions[name][column] = [*matched[name], *unmatched] or values
    return conditions


def exclude_incomplete_rows(selection: RowSelection, systems: Iterable[SystemSpec]) -> RowSelection:
    """Remove the rows without a label, or without the audio or text that one of `systems` needs."""
    needed = {m for s in systems for m, spec in s.inputs.items() if spec.kind != "stored"}
    is_missing = {
        "no label": [not any(row) for row in zip(*selection.ratings.values.values(), strict=True)]
    }
    plans = [selection.corpora[name] for name in selection.rows["source_corpus"].tolist()]
    pairs = list(zip(plans, selection.rows["source_id"].tolist(), strict=True))
    if "acoustic" in needed:
        is_missing["no recording"] = [name not in plan.corpus.clips for plan, name in pairs]
    if "lexical" in needed:
        is_missing["no text"] = [not has_text(plan, name) for plan, name in pairs]
    masks = [np.array(mask, bool) for mask in is_missing.values()]
    return selection.exclude_rows(np.select(masks, list(is_missing), default=""))


def has_text(plan: CorpusPlan, utterance_id: str) -> bool:
    """Tell whether `utterance_id` of the corpus `plan` has a text, or will be transcribed."""
    is_transcribed = plan.transcriber is not None and utterance_id in plan.corpus.clips
    return is_transcribed or utterance_id in plan.texts.given


def exclude_untestable_rows(selection: RowSelection, settings: FusionSettings) -> RowSelection:
    """Remove the rows that `settings.folds` gives no role, or would test without a speaker."""
    rows = selection.rows
    if settings.folds == "split":
        is_held_out = rows["is_unknown_speaker"] & (rows["split"] != "train")
        # If that removes a whole split, the fold scheme explains the remedy instead.
        has_known = (~rows["is_unknown_speaker"]).groupby(rows["split"]).transform("any")
        is_excluded = is_held_out & has_known & (not settings.allow_speaker_overlap)
        reasons = ["no split", "unknown speaker outside the training split"]
        return selection.exclude_rows(np.select([rows["split"] == "", is_excluded], reasons, ""))
    if settings.folds == "corpus" and not rows["is_unknown_speaker"].all():
        return selection.exclude_rows(np.where(rows["is_unknown_speaker"], "unknown speaker", ""))
    return selection


def exclude_pooled_copies(selection: RowSelection, cache_directory: Path) -> RowSelection:
    """Remove every recording that has a copy in another of the pooled corpora."""
    if len(selection.corpora) == 1:
        return selection
    clips = selection.get_clips()
    reasons: dict[str, str] = {}
    for name in sorted(selection.corpora)[:-1]:
        current = {key: clip for key, clip in clips.items() if key.startswith(f"{name}/")}
        clips = {key: clip for key, clip in clips.items() if key not in current}
        for pair in find_copies(current, clips, cache_directory):
            reasons |= {a: f"the same recording as {b}" for a, b in (pair, pair[::-1])}
    return selection.exclude_rows([reasons.get(name, "") for name in selection.ratings.ids])


def exclude_study_rows(
    test_set: RowSelection, study: RowSelection, cache_directory: Path
) -> RowSelection:
    """Remove the rows of `test_set` that `study` may hold under another speaker."""
    (name,) = test_set.corpora
    other_ids = set(study.rows["id"][study.rows["source_corpus"] != name])
    other_clips = {key: clip for key, clip in study.get_clips().items() if key in other_ids}
    copies = dict(find_copies(test_set.get_clips(), other_clips, cache_directory))
    reasons = [
        f"the same recording as the study's {copies[key]}" if key in copies else ""
        for key in test_set.ratings.ids
    ]
    is_unknown = test_set.rows["is_unknown_speaker"] & (name in study.corpora)
    return test_set.exclude_rows(np.where(is_unknown, "unknown speaker", reasons))


def encode_selection(
    selection: RowSelection, target: Target, settings: FusionSettings
) -> tuple[RowSelection, Labels]:
    """Encode the labels of `selection`, and remove the rows that `target` cannot use."""
    labels = target.encode_labels(selection.ratings, settings)
    kept = np.flatnonzero(labels.exclusions == "")
    return selection.exclude_rows(labels.exclusions), labels.select_rows(kept)
