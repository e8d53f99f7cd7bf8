"""Speaker values that do not identify one person."""

import re

from howsaid.corpora.cells import normalize_name

# The speaker of every row in a corpus that has no `speaker` column.
UNKNOWN_SPEAKER = "unknown"
UNKNOWN_SPEAKER_PATTERN = re.compile(
    r"(?:(?:speaker|spk)[ _-]?)?(?:unknown|unk|unidentified)(?:[ _-]?(?:speaker|spk|male|female))?"
    r"(?:[ _-]?\d+)?|unspecified|unlabell?ed|undefined|not[ _-]?(?:known|available|specified)"
    r"|anonymous|none|missing|others?|all|both|everyone|multiple|various|mixed"
    r"|unbekannt|inconnu|desconocido|未知|לא ידוע|\?+|-1(?:\.0+)?"
)


def is_unknown_speaker(speaker: str) -> bool:
    """Return whether `speaker` is a placeholder for unidentified or several people.

    Args:
        speaker: A `speaker` cell, with or without the `<corpus>/` prefix of a pooled study.

    >>> [is_unknown_speaker(name) for name in ("Unknown", "meld/All", "<unk>", "Nan", "07")]
    [True, True, True, False, False]
    """
    name = normalize_name(speaker.rpartition("/")[2]).strip("<>[]()")
    return UNKNOWN_SPEAKER_PATTERN.fullmatch(name) is not None
