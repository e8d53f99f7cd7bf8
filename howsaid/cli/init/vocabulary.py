"""The column names and label words from which a column's role is established."""

import re
from collections.abc import Iterable

from howsaid.corpora.cells import RATER_SEPARATOR, normalize_name, parse_number, split_words

# The conventional headers of each role, without separators, in order of preference.
HEADERS_BY_ROLE = {
    "id": "id uttid utteranceid segmentid clipid key",
    "file": "file filename filepath path audio audiofile audiofilename audiofilepath audiopath "
    "wav wavfile wavpath wavfilename recording clip",
    "speaker": "speaker speakerid speakername speakerno speakercode spk spkid spkr spkrid talker "
    "talkerid actor actorid sprecher locuteur hablante parlante דובר 说话人",
    # In a listening test, these are the raters.
    "participant": "subject subjectid participant participantid clientid person personid",
    "text": "text transcript transcription normalizedtext utterance sentence words",
    "session": "session sessionid",
    "split": "split splitset partition subset set",
    "content": "phrase sentence content item word text",
    "label": "valence sentiment sentimentlabel emotion emotions emo emoclass emotionlabel "
    "emotionclass emotioncategory emotionid majoremotion primaryemotion prosody intonation "
    "sarcasm mood label labels class arousal activation dominance",
}
GENERIC_LABEL_HEADERS = ("label", "labels", "class")
PROSODY_WORDS = {"question", "statement", "declarative", "interrogative", "שאלה", "חיווי"}
EMOTION_WORD = re.compile(
    "ang|anger|angry|hap|happy|happiness|joy|joyful|sad|sadness|neu|neutral|fea|fear|fearful"
    "|afraid|scared|dis|disgust|disgusted|sur|surprise|surprised|calm|bored|boredom|exc|excited"
    "|fru|frustrated|frustration|contempt|anxiety|anxious|amused|sleepy|pos|positive|neg|negative"
    "|wut|ärger|freude|trauer|angst|ekel|langeweile|colère|colere|joie|tristesse|peur|dégoût|neutre"
    "|ira|enojo|alegría|alegria|felicidad|tristeza|miedo|asco|sorpresa|neutro|raiva|medo"
    "|rabbia|gioia|tristezza|paura|disgusto|生气|快乐|伤心|中立|惊喜|כעס|שמחה|עצב|פחד"
)


def simplify_header(header: str) -> str:
    """Return the letters and digits of `header`, without any text in brackets.

    >>> simplify_header("Speaker_ID (anonymized)")
    'speakerid'
    """
    return "".join(split_words(re.sub(r"\(.*\)|\[.*\]", "", header)))


def find_role_headers(role: str, headers: Iterable[str]) -> list[str]:
    """Return those of `headers` that are conventional for `role`, in order of preference.

    A nested key such as `meta.speaker` counts by its last component too.
    """
    names = HEADERS_BY_ROLE[role].split()
    ranks = {}
    for header in headers:
        if (name := simplify_header(header)) in names:
            ranks[header] = names.index(name)
        elif role != "id" and (name := simplify_header(header.rpartition(".")[2])) in names:
            ranks[header] = len(names) + names.index(name)
    return sorted(ranks, key=ranks.__getitem__)


def collect_values(cells: Iterable[str]) -> set[str]:
    """Return the distinct, normalized, nonblank values in `cells`, with raters' values apart."""
    return {normalize_name(v) for cell in set(cells) for v in cell.split(RATER_SEPARATOR)} - {""}


def is_numeric(cells: Iterable[str]) -> bool:
    """Return whether every value in `cells` is a number."""
    return all(parse_number(value) is not None for value in collect_values(cells))


def has_repeated_values(cells: list[str]) -> bool:
    """Return whether `cells` have several values, with two rows each on average."""
    return 1 < len(collect_values(cells)) <= len(cells) / 2


def classify_label_words(cells: Iterable[str]) -> str | None:
    """Return "prosody" or "emotion" if `cells` hold words of that vocabulary, and else None.

    >>> classify_label_words(["ANG", "hap", "xxx"]), classify_label_words(["Angela", "Sadie"])
    ('emotion', None)
    """
    values = collect_values(cells)
    if 1 < len(values) <= 4 * len(values & PROSODY_WORDS):
        return "prosody"
    emotion_count = sum(EMOTION_WORD.fullmatch(value) is not None for value in values)
    return "emotion" if emotion_count > 1 and 2 * emotion_count >= len(values) else None
