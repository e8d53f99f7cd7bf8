"""Writing figures as PDF files and as SVG images for a page."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from howsaid.reports.fonts import apply_fallback_fonts
from howsaid.storage import update_directory

# Okabe and Ito's colorblind-safe palette, then three more colors.
COLORS = [
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00",
    "#56B4E9", "#333333", "#8C6D31", "#7B4EA3", "#999999",
]  # fmt: skip
# With 9 pt text, a figure of this width is legible without scrolling in a 390 px viewport.
NARROW_WIDTH_INCHES = 4.2
MIN_TEXT_PIXELS = 10
POINTS_PER_INCH = 72
FOOTER_CHARACTERS_PER_INCH, LINE_HEIGHT_INCHES = 14, 0.16

matplotlib.rcParams.update(
    {
        # Dollar signs in users' labels are literal.
        "text.parse_math": False,
        "axes.formatter.use_mathtext": False,
        "axes.prop_cycle": f"cycler(color={COLORS})",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "grid.alpha": 0.25,
        "legend.frameon": False,
        # Publishers reject the default Type 3 fonts.
        "pdf.fonttype": 42,
        "svg.hashsalt": "howsaid",
    }
)


def create_figure(width: float, height: float) -> Figure:
    """Create a figure with constrained layout, `width` by `height` inches."""
    return Figure(figsize=(width, height), layout="constrained")


@dataclass(frozen=True)
class PageImage:
    """A figure's SVG data URIs, for the `render_figure` macro of base.html.

    A minimum width is the number of CSS pixels at which the smallest text is MIN_TEXT_PIXELS high.
    """

    uri: str
    min_width: int
    narrow_uri: str | None
    narrow_min_width: int
    missing_characters: str
    """The characters that no installed font covers."""


class FigureWriter:
    """Writes a report's figures to `directory`, and collects their page images by name."""

    def __init__(self, directory: Path, qualifiers: Sequence[str]) -> None:
        self.directory, self.qualifiers = directory, qualifiers
        self.images: dict[str, PageImage] = {}

    def add_figure(self, name: str, figure: Figure, narrow_figure: Figure | None = None) -> None:
        """Write `figure` as `<name>.pdf`, and store its page image.

        Args:
            name: The file's stem, and the key in `images`.
            figure: The figure for the PDF and for wide viewports.
            narrow_figure: A layout of about NARROW_WIDTH_INCHES for narrow viewports. Without it,
                `figure` scrolls horizontally there.
        """
        missing_characters = self._finalize_figure(figure)
        # The page reports missing characters.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure.savefig(self.directory / f"{name}.pdf", dpi=200, metadata={"CreationDate": None})
            # Recomputing the layout would take as long as drawing.
            figure.set_layout_engine("none")
            if narrow_figure:
                self._finalize_figure(narrow_figure)
            self.images[name] = PageImage(
                uri=_encode_svg(figure),
                min_width=_compute_min_width(figure),
                narrow_uri=_encode_svg(narrow_figure) if narrow_figure else None,
                narrow_min_width=_compute_min_width(narrow_figure or figure),
                missing_characters="".join(sorted(missing_characters)),
            )

    def _finalize_figure(self, figure: Figure) -> set[str]:
        """Add the qualifiers and fallback fonts; return the characters that no font covers."""
        if self.qualifiers:
            # A PDF is distributed without the page.
            _add_footer(figure, "; ".join(self.qualifiers))
        return apply_fallback_fonts(figure)


def _add_footer(figure: Figure, text: str) -> None:
    lines = textwrap.wrap(text, int(figure.get_figwidth() * FOOTER_CHARACTERS_PER_INCH))
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT_INCHES * len(lines))
    line_height = LINE_HEIGHT_INCHES / figure.get_figheight()
    if label := figure.get_supxlabel():
        # The layout puts this label at the figure's edge, whatever its `rect` is.
        figure.supxlabel(label + "\n" * len(lines), fontsize="medium")
    else:
        height = line_height * len(lines)
        figure.get_layout_engine().set(rect=(0, height, 1, 1 - height))  # type: ignore[union-attr, call-arg]
    figure.text(
        0.995, 0.1 * line_height, "\n".join(lines), ha="right", va="bottom", color="dimgray"
    )


def _encode_svg(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _compute_min_width(figure: Figure) -> int:
    sizes = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text()]
    width_points = figure.get_figwidth() * POINTS_PER_INCH
    return round(width_points * MIN_TEXT_PIXELS / min(sizes, default=MIN_TEXT_PIXELS))


@contextmanager
def open_figure_writer(
    study_directory: Path, synthetic: bool, qualifiers: Sequence[str] = ()
) -> Iterator[FigureWriter]:
    """Yield a writer whose PDFs appear in `study_directory`/figures when the block completes.

    Args:
        study_directory: The directory of the study's results.
        synthetic: Whether to print "synthetic data" on every figure.
        qualifiers: Further short phrases to print on every figure, such as "speaker overlap".
    """
    with update_directory(study_directory / "figures") as temporary_directory:
        yield FigureWriter(temporary_directory, ["synthetic data"] * synthetic + list(qualifiers))
