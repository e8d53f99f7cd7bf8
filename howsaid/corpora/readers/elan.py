"""ELAN annotation files (`.eaf`)."""

from pathlib import Path
from xml.etree import ElementTree

from howsaid.corpora.readers.annotations import Interval, Tier, create_annotation_format
from howsaid.corpora.text import read_text
from howsaid.errors import UserError

Span = tuple[float, float]


def read_elan(path: Path, encoding: str | None) -> list[Tier]:
    """Return the tiers of the file at `path`, in `encoding`, with each participant as speaker."""
    try:
        document = ElementTree.fromstring(read_text(path, encoding).strip())
        spans = _read_spans(document)
        elements = {tier.attrib["TIER_ID"]: tier for tier in document.iter("TIER")}
        return [_build_tier(name, elements, spans) for name in elements]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} cannot be read as an ELAN file ({error!s}). Save it again from ELAN."
        ) from None


def _read_spans(document: ElementTree.Element) -> dict[str, Span]:
    """Return the start and end, in seconds of the recording, of each annotation by id."""
    origins = {media.get("TIME_ORIGIN", "0") for media in document.iter("MEDIA_DESCRIPTOR")}
    if len(origins) > 1:
        raise ValueError("its media files have different time origins")
    origin = float(next(iter(origins), "0"))
    times, previous_time = {}, 0.0
    for slot in document.iter("TIME_SLOT"):
        # An unaligned slot, inside a subdivided annotation, has no value.
        previous_time = times[slot.get("TIME_SLOT_ID")] = float(
            slot.get("TIME_VALUE", previous_time)
        )
    spans = {
        annotation.attrib["ANNOTATION_ID"]: (
            (origin + times[annotation.get("TIME_SLOT_REF1")]) / 1000,
            (origin + times[annotation.get("TIME_SLOT_REF2")]) / 1000,
        )
        for annotation in document.iter("ALIGNABLE_ANNOTATION")
    }
    references = {
        annotation.attrib["ANNOTATION_ID"]: annotation.attrib["ANNOTATION_REF"]
        for annotation in document.iter("REF_ANNOTATION")
    }
    for _ in document.iter("TIER"):
        spans |= {id_: spans[parent] for id_, parent in references.items() if parent in spans}
        references = {id_: parent for id_, parent in references.items() if id_ not in spans}
    return spans


def _build_tier(
    name: str, elements: dict[str, ElementTree.Element], spans: dict[str, Span]
) -> Tier:
    lineage = [name]
    while (parent := elements[lineage[-1]].get("PARENT_REF")) and parent not in lineage:
        lineage.append(parent)
    participants = (elements[tier].get("PARTICIPANT", "").strip() for tier in lineage)
    intervals = [
        Interval(*spans[annotation.attrib["ANNOTATION_ID"]], text)
        for annotation in elements[name].iterfind("ANNOTATION/*")
        if (text := annotation.findtext("ANNOTATION_VALUE", "").strip())
    ]
    return Tier(
        name,
        sorted(intervals, key=lambda interval: (interval.start, interval.end)),
        speaker=next(filter(None, participants), ""),
        parent=lineage[-1] if lineage[1:] else "",
    )


ELAN = create_annotation_format(".eaf", read_elan)
