"""Detecting associations of speaker or content with the prosody classes."""

import math

import numpy as np

from howsaid.errors import format_count, format_list
from howsaid.pfc.design import ClassLabels, Design
from howsaid.pfc.resampling import compute_mixed_share

MIN_REPORTED_CRAMERS_V = 0.2


def find_confounds(design: Design) -> dict[str, str]:
    """Return the warnings that qualify the results of `design`, by a short label for figures."""
    warnings = {}
    prosody, content = design.prosody, design.content
    if content and not compute_mixed_share(prosody.codes, content.codes):
        warnings["content confound"] = (
            "Prosody is confounded with content: each content class occurs in one prosody class "
            "only. A feature that depends on the words is indistinguishable from one that depends "
            "on the prosody, and may be called prosodic."
        )
    elif content and (cramers_v := compute_cramers_v(prosody, content)) >= MIN_REPORTED_CRAMERS_V:
        warnings["content confound"] = (
            "Prosody is partly confounded with content: the content classes are unevenly "
            f"distributed over the prosody classes (Cramér's V {cramers_v:.2f}). A feature that "
            "depends on the words can score high, so compare its strict and content scores."
        )
    if unknown_count := int((~design.has_known_speaker).sum()):
        warnings["unknown speakers"] = (
            f"The speaker of {format_count(unknown_count, 'utterance')} is not one identified "
            f"person ({format_list(design.unknown_speakers, limit=3)}). Those count in the PFC and "
            "its threshold, but not in the speaker score, F1, the rank on halves or the held-out "
            "figures."
        )
    return warnings | _find_speaker_confound(design.known_speaker_design)


def _find_speaker_confound(design: Design) -> dict[str, str]:
    prosody, speaker = design.prosody, design.speaker
    if len(speaker) == 1:
        return {
            "one speaker": "There is one speaker, so the results may not generalize to others. F1, "
            "the rank on halves and the held-out figures need two or more."
        }
    if not compute_mixed_share(prosody.codes, speaker.codes):
        return {
            "speaker confound": "Prosody is confounded with speaker: each speaker occurs in one "
            "prosody class only. A feature may score high for a difference between these groups "
            "of voices."
        }
    if (cramers_v := compute_cramers_v(prosody, speaker)) >= MIN_REPORTED_CRAMERS_V:
        return {
            "speaker confound": "Prosody is partly confounded with speaker: the speakers are "
            f"unevenly distributed over the prosody classes (Cramér's V {cramers_v:.2f}). A "
            "feature that depends on the voice can score high, so compare its speaker score."
        }
    return {}


def compute_contingency_table(rows: ClassLabels, columns: ClassLabels) -> np.ndarray:
    """Count the utterances for each class of `rows` and each class of `columns`."""
    table = np.zeros((len(rows), len(columns)), int)
    np.add.at(table, (rows.codes, columns.codes), 1)
    return table


def compute_cramers_v(first: ClassLabels, second: ClassLabels) -> float:
    """Return Cramér's V between `first` and `second`, corrected for small-sample bias."""
    table = compute_contingency_table(first, second)
    total, (row_count, column_count) = table.sum(), table.shape
    phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    bias = (row_count - 1) * (column_count - 1) / (total - 1)
    maximum = min(row_count, column_count) - 1 - bias
    return math.sqrt(max(0, phi_squared - bias) / maximum) if maximum > 1e-9 else 0.0
