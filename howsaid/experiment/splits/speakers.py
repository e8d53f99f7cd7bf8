"""`folds: speaker` and `folds: N`: each speaker, or group of speakers, is the test set in turn."""

import heapq
from collections import defaultdict

import numpy as np
import pandas as pd

from howsaid.errors import UserError, format_list
from howsaid.experiment.splits.base import ROLES, Fold, FoldAssignment, SplitInput

# A correlation needs a few points to select a model or to mean anything.
MIN_REGRESSION_ROW_COUNT = 4

type Group = list[str]
type Sessions = dict[str, set[str]]


def split_by_speaker(data: SplitInput) -> FoldAssignment:
    """Make folds whose test and validation groups each have all classes.

    Rows of unknown speakers are in every fold's training set.
    """
    setting, is_known = data.settings.folds, ~data.rows["is_unknown_speaker"].to_numpy()
    rows = data.rows[is_known]
    coverage = data.coverage if data.noun == "class" else _cover_both_halves(data)
    counts = coverage[is_known].groupby(rows["speaker"].to_numpy(object)).sum()
    _require_speakers(list(counts.index), setting)
    sessions = _get_sessions(rows)
    min_count = 1 if data.noun == "class" else MIN_REGRESSION_ROW_COUNT
    initial_groups = [[speaker] for speaker in counts.index]
    if isinstance(setting, int):
        sizes = rows["speaker"].value_counts().to_dict()
        linked = _link_speakers(list(counts.index), sessions)
        units = linked if len(linked) >= setting else initial_groups
        initial_groups = _make_balanced_groups(units, sizes, setting)
        # Where labels follow the speaker, groups of equal size can lack a class.
        if len(_merge_incomplete_groups(initial_groups, counts, min_count)) < setting:
            complete_units = _merge_incomplete_groups(units, counts, min_count)
            if len(complete_units) >= setting:
                initial_groups = _make_balanced_groups(complete_units, sizes, setting)
    groups = _merge_incomplete_groups(initial_groups, counts, min_count)
    if len(groups) < len(ROLES):
        rarest = (counts > 0).sum().idxmin()
        raise UserError(
            f"the {data.noun} '{rarest}' would be missing from training, validation or test: only "
            f"{format_list(counts.index[counts[rarest] > 0])} have it, and three separate groups "
            f"of speakers must each have at least {min_count} of every {data.noun}. Merge it with "
            "`classes`, leave it out with `where`, or change `folds`."
        )

    notes = []
    if len(groups) < len(initial_groups):
        unchanged = set(map(tuple, groups))
        merged = [
            name for group in initial_groups if tuple(group) not in unchanged for name in group
        ]
        notes.append(
            f"Speakers were merged until every test and validation group had enough of each "
            f"{data.noun}, which left {len(groups)} folds instead of {len(initial_groups)}. "
            f"Merged: {format_list(merged)}."
        )
    group_indices = {speaker: index for index, group in enumerate(groups) for speaker in group}
    row_groups = np.array([group_indices.get(name, len(groups)) for name in data.rows["speaker"]])
    validation = _choose_validation_groups(groups, sessions if setting == "speaker" else {})
    folds = [Fold(i + 1, row_groups, [validation[i]], [i]) for i in range(len(groups))]
    return FoldAssignment(folds, notes)


def _cover_both_halves(data: SplitInput) -> pd.DataFrame:
    """Return the coverage, with a low and a high half of each target that follows the speaker.

    A target such as age is constant for one speaker, so a correlation needs speakers of both.
    """
    columns = {}
    for name, values in zip(data.coverage.columns, data.labels.T, strict=True):
        labels = pd.Series(values)
        if (labels.groupby(data.rows["speaker"]).nunique() > 1).mean() > 0.5:
            columns[name] = labels.notna()
        else:
            ranks = labels.rank(pct=True, method="dense")
            columns |= {f"{name} (low)": ranks <= 0.5, f"{name} (high)": ranks > 0.5}
    return pd.DataFrame(columns)


def _require_speakers(speakers: list[str], setting: str | int) -> None:
    if not speakers:
        raise UserError(
            "no row has a known speaker, so no fold can keep speakers apart. Give the corpus a "
            "`speaker` through `columns` or `pattern`; or, if it has its own `split`, set "
            "`folds: split` and `allow_speaker_overlap: true`."
        )
    min_count = setting if isinstance(setting, int) else len(ROLES)
    if len(speakers) < min_count:
        raise UserError(
            f"`folds: {setting}` needs at least {min_count} speakers, but there are only "
            f"{len(speakers)} ({format_list(speakers)}). Training, validation and test each need "
            "their own. Check the `speaker` column and `where`, add speakers, ask for fewer folds, "
            "or use the corpus under another study's `test_sets`."
        )


def _get_sessions(rows: pd.DataFrame) -> Sessions:
    sessions: Sessions = {}
    if "session" in rows:
        for speaker, session in rows[["speaker", "session"]].drop_duplicates().to_numpy():
            if session:
                sessions.setdefault(speaker, set()).add(session)
    return sessions


def _choose_validation_groups(groups: list[Group], sessions: Sessions) -> list[int]:
    """Return, for each group, the next one that shares a session with it, or else the next one."""
    group_sessions = [set().union(*(sessions.get(name, ()) for name in group)) for group in groups]
    members = defaultdict(list)
    for index, names in enumerate(group_sessions):
        for session in names:
            members[session].append(index)
    distances: list[list[int]] = [[] for _ in groups]
    for indices in members.values():
        for index, following in zip(indices, [*indices[1:], indices[0]], strict=True):
            if following != index:
                distances[index].append((following - index) % len(groups))
    return [(index + min(steps, default=1)) % len(groups) for index, steps in enumerate(distances)]


def _link_speakers(speakers: list[str], sessions: Sessions) -> list[Group]:
    """Return the connected components of `speakers` who share a session."""
    members = defaultdict(list)
    for speaker, names in sessions.items():
        for session in names:
            members[session].append(speaker)
    components, visited = [], set()
    for first in speakers:
        if first not in visited:
            visited.add(first)
            component = [first]
            for speaker in component:
                linked = {s for name in sessions.get(speaker, ()) for s in members.pop(name, ())}
                component += sorted(linked - visited)
                visited |= linked
            components.append(component)
    return sorted(components, key=max)


def _make_balanced_groups(units: list[Group], sizes: dict[str, int], count: int) -> list[Group]:
    """Assign `units` of speakers to `count` groups with about equal sums of `sizes`."""
    groups: list[Group] = [[] for _ in range(count)]
    totals = np.zeros(count)
    for unit in sorted(units, key=lambda unit: -sum(sizes[name] for name in unit)):
        smallest = totals.argmin()
        groups[smallest] += unit
        totals[smallest] += sum(sizes[name] for name in unit)
    return sorted(map(sorted, groups))


def _merge_incomplete_groups(
    groups: list[Group], counts: pd.DataFrame, min_count: int
) -> list[Group]:
    """Merge groups greedily until each has `min_count` rows in every column of `counts`."""
    speaker_counts = dict(zip(counts.index, counts.to_numpy(), strict=True))
    group_counts = np.array([sum(speaker_counts[name] for name in group) for group in groups])
    is_pending = (group_counts < min_count).any(axis=1)
    complete = [groups[index] for index in np.flatnonzero(~is_pending)]
    merged: Group = []
    deficits = np.full(counts.shape[1], min_count)
    while (gains := np.minimum(group_counts, deficits).sum(axis=1) * is_pending).any():
        best = gains.argmax()
        merged, is_pending[best] = merged + groups[best], False
        deficits = (deficits - group_counts[best]).clip(min=0)
        if not deficits.any():
            complete.append(merged)
            merged, deficits = [], deficits + min_count
    heap = sorted((len(group), index) for index, group in enumerate(complete))
    for leftover in (merged, *(groups[i] for i in np.flatnonzero(is_pending))) if heap else ():
        size, smallest = heap[0]
        complete[smallest] = complete[smallest] + leftover
        heapq.heapreplace(heap, (size + len(leftover), smallest))
    return sorted(map(sorted, complete))
