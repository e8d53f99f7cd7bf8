"""`howsaid.load_model`, and the model that it returns."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from howsaid.api.items import Audio, iterate_items, list_sources, match_texts
from howsaid.api.scoring import ItemScorer
from howsaid.api.tables import open_table, score_predictions
from howsaid.errors import UserError
from howsaid.experiment.saved_study import load_system
from howsaid.features.hub import describe_model
from howsaid.features.spec import ExtractorSpec


class Model:
    """One system of a finished fusion study. Create it with `load_model`."""

    def __init__(self, scorer: ItemScorer) -> None:
        self.scorer = scorer

    @property
    def method(self) -> str:
        """The system's name, as in the `method` column of summary.csv."""
        return self.scorer.system.name

    @property
    def output_names(self) -> list[str]:
        """The classes, or the regression targets."""
        return list(self.scorer.system.target.names)

    def predict(
        self,
        audio: Audio | None = None,
        sample_rate: int | None = None,
        text: str | Sequence[str] | None = None,
        *,
        speaker: str | None = None,
        window: float | None = None,
        hop: float | None = None,
    ) -> pd.DataFrame:
        """Score recordings, texts or both.

        Args:
            audio: A waveform, a file, a directory, or a list of them. A waveform holds floats in
                ±1 or integer PCM, with any channels. A system on words alone needs no audio.
            sample_rate: The rate of the waveforms, in Hz.
            text: The transcript: one for all recordings, or one for each.
            speaker: Under `scaling: speaker`, states that all recordings are this speaker's.
            window: Scores windows of this many seconds, so that a recording may have any length.
            hop: The seconds between the starts of windows; by default, `window`.

        Returns:
            A row for each recording or window: `file`, with `window` also `start` and `end`, then
            `predicted` and `p_<class>`, or `predicted_<target>`. Silence and audio under 0.1 s get
            missing values, and a column `note` then gives the reason.

        Raises:
            UserError: If an input is invalid, or one that the system needs is missing.
        """
        sources = list_sources(audio, sample_rate)
        texts = match_texts(text, len(sources))
        has_text = any(text is not None for text in texts)
        if any(spec.kind == "stored" for spec in self.scorer.system.extractors.values()):
            raise UserError(
                f"'{self.method}' takes stored features, which it finds by id. Give a table with "
                "an `id` column."
            )
        self._require_inputs(bool(sources), has_text)
        if window is None and hop is not None:
            raise UserError("`hop` has no effect without `window`.")
        if window is not None and (not sources or (has_text and self.scorer.needs_text)):
            raise UserError(
                "`window` needs recordings, and one text cannot serve all of their windows. Give "
                "no text and have each window transcribed, or use a system on voice alone."
            )
        return self.scorer.score_items(iterate_items(sources, texts, speaker or "", window, hop))[0]

    def predict_table(
        self, path: str | os.PathLike[str], *, speaker: str | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Score each row of a corpus table.

        Args:
            path: A table with the columns that the system needs: `file` (with `start` and `end`
                for segments), `text`, and `speaker` under `scaling: speaker`.
            speaker: The speaker of the rows that name none.

        Returns:
            The predictions, as from `predict` after an `id` column; and the scores against the
            study's target, which have no rows if the table lacks its columns.
        """
        scorer = self.scorer
        opens_audio = scorer.needs_audio or (scorer.needs_text and scorer.transcriber is not None)
        with open_table(Path(path).expanduser(), opens_audio, speaker) as (rows, items):
            try:
                self._require_inputs("file" in rows, "text" in rows)
            except UserError as error:
                raise UserError(
                    f"{path}: {error} A table names them as `file` and `text`."
                ) from None
            table, predictions = scorer.score_items(items)
        return table, score_predictions(scorer.system, rows, predictions)

    def _require_inputs(self, has_audio: bool, has_text: bool) -> None:
        if not has_audio and (self.scorer.needs_audio or (self.scorer.needs_text and not has_text)):
            raise UserError(
                f"'{self.method}' has nothing to score. Name recordings, or a directory."
            )
        if self.scorer.needs_text and not (has_text or self.scorer.transcriber):
            raise UserError(
                f"'{self.method}' needs the text of each recording. Give it with --text, have it "
                "transcribed with --transcribe openai/whisper-small, or choose a system on voice "
                "alone with --method."
            )


def load_model(
    study: str | os.PathLike[str],
    method: str | None = None,
    *,
    fold: int | None = None,
    transcribe: str | None = None,
    device: str = "cpu",
    trust_code: bool = False,
) -> Model:
    """Load a system of a finished fusion study.

    Args:
        study: The study's directory, such as "results/fusion/valence", or a copy of it.
        method: The system's name; by default, the one with the best validation score.
        fold: Uses this fold's model alone. By default, the final model if the study trained one,
            and otherwise the mean of all folds' models.
        transcribe: A Whisper model for missing text; by default, the corpus's own.
        device: Where pretrained encoders run: "cpu", "cuda" or "auto".
        trust_code: Allows a system with a user's model or extractor, whose code is then run.

    Raises:
        UserError: If the study, the system or the fold does not exist.
    """
    system = load_system(Path(study).expanduser(), method, fold, trust_code)
    transcriber = system.transcriber
    if transcribe and "lexical" in system.modalities:
        transcriber = ExtractorSpec.for_transcriber(
            replace(describe_model(transcribe), precision="auto")
        )
    return Model(ItemScorer(system, transcriber, device))
