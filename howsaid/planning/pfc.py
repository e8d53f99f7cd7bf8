"""Planning a PFC study: its utterances, one scoring job per feature set, and the report."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from howsaid.config.base import MAX_CLASSES
from howsaid.config.features import FeatureSetting, StoredFeatures
from howsaid.config.pfc import PfcSettings
from howsaid.corpora.cells import RATER_SEPARATOR, normalize_cell, normalize_name
from howsaid.corpora.corpus import Corpus
from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.corpora.validation import require_known_speakers, require_plausible_target
from howsaid.digests import compute_code_digest, compute_digest, compute_template_digest
from howsaid.errors import UserError, format_count, format_list
from howsaid.features.extraction import Transcripts
from howsaid.features.feature_table import FEATURE_TABLE_SUFFIXES
from howsaid.features.spec import ExtractorSpec
from howsaid.features.stored import ID_PLACEHOLDER
from howsaid.pfc.binning import Binning
from howsaid.pfc.confounds import find_confounds
from howsaid.pfc.design import ClassLabels, Design, validate_class_count
from howsaid.pfc.task import ExtractedFeatures, ScoringTask, UserTable
from howsaid.pfc.user_table import read_user_table
from howsaid.planning.corpus import CorpusPlan, compute_table_digest
from howsaid.planning.extractors import TABLE_MODULES
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.resolved_config import format_resolved_config
from howsaid.planning.work import RESULTS_DIRECTORY, ResourceEstimate, Stamp

STUDY_FILES = (
    "report.html", "headline.json", "left_out.csv", "utterances.csv", "figures", "methods.tex",
    "references.bib", "config.resolved.yaml",
)  # fmt: skip
TEMPLATES = (
    "pfc.html", "pfc_set.html", "pfc.css", "pfc_charts.js", "pfc_search.js", "pfc_explorer.js",
    "references.bib",
)  # fmt: skip
# Code digests do not follow imports into `corpora`, whose modules also read feature tables.
TABLE_READER_MODULES = (*TABLE_MODULES, "howsaid.corpora.paths")
# Planning runs at every start, so a larger table is validated by its scoring job instead.
MAX_PLANNING_TABLE_BYTES = 500_000
BYTES_PER_CELL = 8
SMILE_WIDTHS = {"is11": 4368, "egemaps": 88, "compare": 6373}
# The assumed number of features of an extractor whose width is unknown before it runs.
DEFAULT_WIDTH = 4096


@dataclass(frozen=True)
class FeatureSetPlan:
    """The scoring job of one feature set."""

    task: ScoringTask
    stamp: Stamp
    cost: ResourceEstimate

    @property
    def inputs(self) -> list[Path]:
        """The job's feature shards. A user's table is tracked by its content, in `stamp`."""
        source = self.task.source
        return source.index.shards if isinstance(source, ExtractedFeatures) else []


@dataclass(frozen=True)
class PfcPlan:
    """A planned PFC study.

    Attributes:
        left_out: The `id` and `reason` of each row that is not in `design`.
        notes: The corpus reader's notes.
        feature_sets: The scoring jobs, by the name of their output directory.
        resolved_config: The text of config.resolved.yaml.
    """

    name: str
    settings: PfcSettings
    design: Design
    left_out: pd.DataFrame = field(repr=False)
    notes: list[str]
    synthetic: bool
    corpus_format: str
    feature_sets: dict[str, FeatureSetPlan]
    resolved_config: str = field(repr=False)

    @property
    def directory(self) -> Path:
        return RESULTS_DIRECTORY / "pfc" / self.name

    @property
    def findings(self) -> list[Path]:
        return [self.directory / name / "findings.json" for name in self.feature_sets]

    @property
    def report_stamp(self) -> Stamp:
        score_stamps = [plan.stamp for plan in self.feature_sets.values()]
        data = self.resolved_config, compute_table_digest(self.left_out), self.notes, self.synthetic
        code = compute_code_digest("howsaid.reports.pfc.page"), compute_template_digest(*TEMPLATES)
        return Stamp(f"pfc/{self.name}", compute_digest(score_stamps, data, code))

    @property
    def report_cost(self) -> ResourceEstimate:
        return ResourceEstimate(seconds=15 * len(self.feature_sets), memory_mb=1000)

    @property
    def cache_paths(self) -> set[Path]:
        """Scores are written as results, so a study has no cache entries besides its features."""
        return set()

    @property
    def summary(self) -> list[str]:
        """The lines that `howsaid check` prints."""
        design = self.design
        utterances = format_count(len(design.ids), "utterance")
        speakers = format_count(len(design.known_speaker_design.speaker), "speaker")
        left_out = f"; {len(self.left_out):,} left out" if len(self.left_out) else ""
        return [
            f"{utterances} by {speakers}{left_out}",
            *(
                f"{role.capitalize()}: {_format_class_sizes(labels)}"
                for role, labels in design.classes_by_role.items()
            ),
            f"Feature sets: {format_list(self.feature_sets)}",
            *find_confounds(design).values(),
        ]


def _format_class_sizes(labels: ClassLabels) -> str:
    sizes = zip(labels.names, labels.class_sizes, strict=True)
    return format_list(f"{name} ({size:,})" for name, size in sizes)


def plan_pfc(
    name: str, settings: PfcSettings, corpus: CorpusPlan, features: FeaturePlanner
) -> PfcPlan:
    """Plan the study `name` with `settings` on `corpus`, and register its shards in `features`.

    Raises:
        UserError: If the labels or a feature set are invalid.
    """
    key = f"pfc.{name}"
    design, left_out = _select_utterances(settings, corpus.corpus, key)
    feature_sets: dict[str, FeatureSetPlan] = {}
    problems: list[str] = []
    for entry in settings.feature_sets:
        try:
            plan = _plan_feature_set(name, entry, settings, design, corpus.corpus, features)
            _validate_directory_name(entry, plan.task.name, [*feature_sets, *STUDY_FILES])
            feature_sets[plan.task.name] = plan
        except UserError as error:
            problems += [f"{key}.feature_sets: {problem}" for problem in error.problems]
    if problems:
        raise UserError(*problems)
    corpora = {settings.corpus: corpus.settings}
    return PfcPlan(
        name=name,
        settings=settings,
        design=design,
        left_out=left_out,
        notes=corpus.corpus.notes,
        synthetic=corpus.synthetic,
        corpus_format=corpus.settings.format,
        feature_sets=feature_sets,
        resolved_config=format_resolved_config("pfc", name, settings, corpora, features.cache),
    )


def _select_utterances(
    settings: PfcSettings, corpus: Corpus, key: str
) -> tuple[Design, pd.DataFrame]:
    """Return the study's design, and the id and reason of each row that it excludes."""
    rows = corpus.select_rows(settings.where, f"{key}.where").sort_values("id")
    columns = {"prosody": settings.prosody, "content": settings.content}
    headers = {
        role: corpus.get_column(column, f"{key}.{role}").name
        for role, column in columns.items()
        if column is not None
    }
    if headers["prosody"] == headers.get("content"):
        raise UserError(f"{key}.content: this is the prosody column too. Name the phrase's column.")
    require_plausible_target(corpus.rows[headers["prosody"]])

    reasons = pd.Series("", index=rows.index)
    cells = {role: rows[header].map(_get_unanimous_label) for role, header in headers.items()}
    for role, header in headers.items():
        reasons[cells[role] == ""] = f"raters disagree on '{header}'"
        reasons[rows[header] == ""] = f"'{header}' is blank"
    if corpus.clips and any(map(_needs_audio, settings.feature_sets)):
        reasons[~rows["id"].isin(corpus.clips)] = "no recording"
    is_used = reasons == ""

    labels = {role: ClassLabels.from_cells(column[is_used]) for role, column in cells.items()}
    scope = " in the rows that `where` keeps" if settings.where else ""
    for role, header in headers.items():
        max_count = MAX_CLASSES if role == "prosody" else None
        try:
            validate_class_count(labels[role], f"{key}.{role}: column '{header}'{scope}", max_count)
        except UserError as error:
            remedy = "name another column" if role == "prosody" else "remove `content`"
            raise UserError(f"{error} Check `where` and the labels, or {remedy}.") from None

    require_known_speakers(rows[is_used])
    speakers = ClassLabels.from_cells(rows["speaker"][is_used])
    design = Design(
        ids=rows["id"][is_used].tolist(),
        speaker=speakers,
        prosody=labels["prosody"],
        content=labels.get("content"),
        unknown_speakers=tuple(filter(is_unknown_speaker, speakers.names)),
    )
    excluded = pd.DataFrame({"id": rows["id"], "reason": reasons})[~is_used]
    return design, pd.concat([corpus.skipped, excluded], ignore_index=True)


def _get_unanimous_label(cell: str) -> str:
    """Return the class that all raters in `cell` chose, or "" if they disagree.

    >>> [_get_unanimous_label(cell) for cell in ("sad", "sad|sad", "sad|calm")]
    ['sad', 'sad', '']
    """
    labels = set(cell.split(RATER_SEPARATOR)) - {""}
    return labels.pop() if len(labels) == 1 else ""


def _format_entry(entry: FeatureSetting) -> str:
    return str(entry.path) if isinstance(entry, StoredFeatures) else entry


def _is_table(entry: FeatureSetting) -> bool:
    return _format_entry(entry).lower().endswith(FEATURE_TABLE_SUFFIXES)


def _needs_audio(entry: FeatureSetting) -> bool:
    return not (isinstance(entry, StoredFeatures) or _is_table(entry))


def _plan_feature_set(
    study_name: str,
    entry: FeatureSetting,
    settings: PfcSettings,
    design: Design,
    corpus: Corpus,
    features: FeaturePlanner,
) -> FeatureSetPlan:
    source: ExtractedFeatures | UserTable
    if _is_table(entry):
        source = _plan_user_table(Path(_format_entry(entry)).expanduser(), settings, design, corpus)
        name = source.path.stem
        reader_digest = compute_code_digest(*TABLE_READER_MODULES)
        data = compute_digest(features.compute_file_digest(source.path), source, reader_digest)
        cell_count = source.path.stat().st_size / BYTES_PER_CELL
        cost = _estimate_cost(design, scalar_count=cell_count / len(design.ids))
        # Cells are first read as strings, which need far more memory than numbers.
        cost = replace(cost, memory_mb=cost.memory_mb + 2e-4 * cell_count)
    else:
        spec = features.resolve_extractor(entry, "audio")
        if _needs_audio(entry) and not corpus.clips:
            raise UserError(
                f"corpus '{corpus.name}' has no recordings to extract '{entry}' from. Give it a "
                "'file' column, or list only stored features."
            )
        index = features.plan_features(spec, study_name, design.ids, corpus.clips, Transcripts({}))
        source, name = ExtractedFeatures(spec, index), _get_set_name(spec)
        data = compute_digest(spec.name, index.get_identity(design.ids))
        cost = _estimate_extractor_cost(spec, design)
    # Snakemake or a shell would interpret other characters.
    name = re.sub(r"[^\w .-]", "_", normalize_cell(name))
    binning = Binning(settings.bins, settings.binning)
    task = ScoringTask(name, source, design, binning, settings.threshold)
    code = compute_code_digest("howsaid.pfc.study")
    digest = compute_digest(data, design.identity, binning, task.threshold, code)
    return FeatureSetPlan(task, Stamp(f"pfc/{study_name}/{name}", digest), cost)


def _plan_user_table(
    path: Path, settings: PfcSettings, design: Design, corpus: Corpus
) -> UserTable:
    if not path.is_file():
        raise UserError(f"there is no file {path}. Relative paths start at {Path.cwd()}.")
    # Relative paths, so that the scores stay current when the project is moved.
    recordings = {
        id_: os.path.relpath(corpus.clips[id_].path) if id_ in corpus.clips else ""
        for id_ in sorted(corpus.rows["id"])
    }
    label_columns = [settings.prosody, settings.content, *settings.where]
    table = UserTable(path, recordings, [column for column in label_columns if column])
    if path.stat().st_size <= MAX_PLANNING_TABLE_BYTES:
        read_user_table(table, design.ids)
    return table


def _get_set_name(spec: ExtractorSpec) -> str:
    """Return a class's name, the last fixed part of a `.npy` pattern, or a name's last part.

    >>> [_get_set_name(ExtractorSpec(name, "stored")) for name in ("a/{id}.npy", "a/{id}_f0.npy")]
    ['a', 'f0']
    """
    if spec.kind == "custom":
        return spec.name.rpartition(":")[2]
    if spec.kind != "stored":
        return Path(spec.name).name
    parts = Path(spec.name).with_suffix("").parts
    names = (part.replace(ID_PLACEHOLDER, "").strip("/_.- ") for part in reversed(parts))
    return next(filter(None, names), "stored")


def _validate_directory_name(entry: FeatureSetting, name: str, used_names: list[str]) -> None:
    if normalize_name(name) in map(normalize_name, used_names) or not name.strip("."):
        raise UserError(
            f"the results of '{_format_entry(entry)}' need the directory '{name}', and that name "
            "is taken. Rename it, or move it to a separate study."
        )


def _estimate_extractor_cost(spec: ExtractorSpec, design: Design) -> ResourceEstimate:
    if spec.model:
        return _estimate_cost(design, 0, spec.model.layer_count + 1, 2 * spec.model.hidden_size)
    if spec.kind == "initial":
        return _estimate_cost(design, 0, vector_count=48, vector_length=8)
    return _estimate_cost(design, SMILE_WIDTHS.get(spec.name, DEFAULT_WIDTH))


def _estimate_cost(
    design: Design, scalar_count: float, vector_count: int = 0, vector_length: int = 0
) -> ResourceEstimate:
    """Time is linear in the utterance count for scalars, and quadratic for vectors."""
    row_count = len(design.ids)
    value_count = row_count * (scalar_count + vector_count * vector_length)
    seconds = 30 + 6e-6 * value_count + vector_count * row_count**2 * (3e-8 + 6e-10 * vector_length)
    return ResourceEstimate(seconds, memory_mb=1200 + 2e-5 * value_count + 0.01 * row_count)
