"""Fallback fonts for characters that Matplotlib's default font lacks."""

import os
import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font, StyleFlags
from matplotlib.text import Text

DEFAULT_FAMILY = "DejaVu Sans"
TRUETYPE_MAXP_VERSION = (1, 0)


def apply_fallback_fonts(figure: Figure) -> set[str]:
    """Add installed fonts to the text of `figure`, and return the characters that none covers."""
    texts = figure.findobj(Text)
    default_font = font_manager.get_font(font_manager.findfont(DEFAULT_FAMILY))
    characters = {
        character
        for text in texts
        for character in text.get_text()
        if not unicodedata.category(character).startswith("C")
    }
    missing = characters - _get_covered_characters(default_font, characters)
    families = []
    while missing:
        coverage = {font: _get_covered_characters(font, missing) for font in _load_system_fonts()}
        if not any(coverage.values()):
            break
        font = max(coverage, key=lambda candidate: len(coverage[candidate]))
        # Matplotlib's cached font list lacks fonts that were installed after its first import.
        font_manager.fontManager.addfont(os.fsdecode(font.fname))
        families.append(font.family_name)
        missing -= coverage[font]
    if families:
        for text in texts:
            text.set_fontfamily([DEFAULT_FAMILY, *families])
    return missing


def _get_covered_characters(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


@cache
def _load_system_fonts() -> list[FT2Font]:
    """Return the regular outline fonts, TrueType first.

    Matplotlib embeds CFF outlines under the TrueType subtype, which strict PDF readers warn about.
    """
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        # FreeType raises for damaged files, and Matplotlib for bitmap fonts.
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if font.scalable and font.style_flags == StyleFlags.NORMAL:
                fonts.append(font)
    return sorted(fonts, key=_has_cff_outlines)


def _has_cff_outlines(font: FT2Font) -> bool:
    table = font.get_sfnt_table("maxp")
    return table is None or table["version"] != TRUETYPE_MAXP_VERSION
