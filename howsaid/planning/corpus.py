"""A corpus with its transcripts, and the tables that are published of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.config.training import Training
from howsaid.corpora.corpus import Corpus
from howsaid.digests import compute_code_digest, compute_digest
from howsaid.errors import UserError
from howsaid.features.extraction import Transcripts
from howsaid.features.spec import ExtractorSpec
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.work import ResourceEstimate, Stamp


@dataclass(frozen=True)
class CorpusPlan:
    corpus: Corpus = field(repr=False)
    settings: CorpusSettings
    texts: Transcripts
    transcriber: ExtractorSpec | None = None

    def plan_transcripts(self, ids: Sequence[str], features: FeaturePlanner) -> Transcripts:
        """Return all given texts, with automatic ones for those of `ids` that have none."""
        corpus, given = self.corpus, self.texts.given
        planned = features.plan_transcripts(self.transcriber, corpus.name, ids, corpus.clips, given)
        return replace(planned, given=given)

    @property
    def synthetic(self) -> bool:
        """Whether this is one of the demo's corpora, wherever the demo was copied to."""
        path = self.settings.path
        return ((path if path.is_dir() else path.parent).parent / "SYNTHETIC").exists()

    @property
    def cost(self) -> ResourceEstimate:
        rows = len(self.corpus.rows)
        return ResourceEstimate(seconds=rows / 10_000, memory_mb=500 + rows / 200)

    @cached_property
    def stamp(self) -> Stamp:
        corpus, automatic = self.corpus, self.texts.automatic
        transcripts = automatic and automatic.get_identity(automatic.item_keys)
        tables = compute_table_digest(corpus.rows), compute_table_digest(corpus.skipped)
        key = compute_digest(tables, transcripts, compute_code_digest("howsaid.reports.corpus"))
        return Stamp(f"corpora/{corpus.name}", key)


def compute_table_digest(table: pd.DataFrame) -> str:
    """Hash the column names and the cells of `table`."""
    return compute_digest([(name, table[name].tolist()) for name in table.columns])


def plan_corpus(
    corpus: Corpus, settings: CorpusSettings, features: FeaturePlanner, training: Training
) -> CorpusPlan:
    """Plan `corpus` with its given texts. Its transcriber runs as `training` says."""
    rows = corpus.rows
    pairs = zip(rows["id"].tolist(), rows["text"].tolist(), strict=True) if "text" in rows else ()
    texts = Transcripts({name: text for name, text in pairs if text})
    if not settings.transcribe:
        return CorpusPlan(corpus, settings, texts)
    if not corpus.clips:
        raise UserError("'transcribe' has no effect on a corpus without recordings. Remove it.")
    transcriber = features.resolve_transcriber(
        settings.transcribe, training.device, training.precision
    )
    return CorpusPlan(corpus, settings, texts, transcriber)
