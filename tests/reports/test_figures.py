from howsaid.reports import fonts
from howsaid.reports.figures import create_figure, open_figure_writer
from tests.reports.programs import run_program, skip_without_chinese_font


def write_figure(directory, label):
    figure = create_figure(4, 2)
    figure.subplots().set_yticks([0, 1], [label, "calm"], fontsize=8)
    with open_figure_writer(directory, True, ["speaker overlap"]) as writer:
        writer.add_figure("labels", figure)
    return writer.images["labels"]


def test_pdf_has_glyphs_for_chinese_and_hebrew_labels_and_the_qualifiers(tmp_path):
    skip_without_chinese_font()
    assert not write_figure(tmp_path, "疑问句 שאלה").missing_characters
    path = tmp_path / "figures" / "labels.pdf"
    assert "LastResort" not in run_program("pdffonts", path)
    text = run_program("pdftotext", path, "-")
    assert all(part in text for part in ("疑问句", "שאלה", "synthetic data; speaker overlap"))


def test_image_reports_missing_characters_and_legible_width(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_load_system_fonts", list)
    image = write_figure(tmp_path, "问 שאלה")
    assert image.missing_characters == "问"
    assert image.min_width == 4 * 72 * 10 / 8
