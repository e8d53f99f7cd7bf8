"""Converting text and numbers to LaTeX."""

import re
import unicodedata

from howsaid.reports.pages import format_score

ESCAPES = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", "−": "$-$"}
    # At the start of a table row, these would be arguments of the preceding line break.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
# pdfLaTeX's default fonts have ASCII, most accented Latin letters and common punctuation.
NON_LATIN_CHARACTER = re.compile("[^\x00-\u017f–—‘’“”…†‡]")
UNICODE_ENGINE_COMMENT = (
    "% Contains non-Latin text: compile with XeLaTeX or LuaLaTeX, and a font for that script.\n"
)


def escape_latex(text: str) -> str:
    r"""Return LaTeX source that typesets `text` literally, on one line.

    >>> print(escape_latex(r"50%_ $x$ \input a--b"))
    50\%\_ \$x\$ \textbackslash{}input a-{}-b
    """
    line = " ".join(unicodedata.normalize("NFC", text).split())
    printable = "".join(letter for letter in line if unicodedata.category(letter) != "Cc")
    without_isolates = re.sub("[\u2066-\u2069]", "", printable)
    return re.sub("-(?=-)", "-{}", without_isolates.translate(ESCAPES))


def format_latex_score(value: float | None, digits: int = 3) -> str:
    """Format `value` with `digits` decimals and no leading zero; None and NaN become a dash.

    >>> format_latex_score(-0.25), format_latex_score(None)
    ('$-$.250', '--')
    """
    return format_score(value, digits).replace("−", "$-$").replace("–", "--")


def add_engine_comment(source: str) -> str:
    """Prefix the LaTeX `source` with a comment if it has characters that pdfLaTeX rejects."""
    return UNICODE_ENGINE_COMMENT + source if NON_LATIN_CHARACTER.search(source) else source
