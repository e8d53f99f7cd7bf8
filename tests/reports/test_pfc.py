import re
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from howsaid.errors import UserError
from howsaid.features import initial, smile
from howsaid.features.extraction import FeatureIndex
from howsaid.reports.figures import create_figure
from howsaid.reports.index import write_index
from howsaid.reports.labels import truncate_label
from howsaid.reports.pfc import figures
from howsaid.reports.pfc.charts import build_charts
from howsaid.reports.pfc.feature_names import describe_feature
from howsaid.reports.pfc.findings import Findings
from howsaid.reports.pfc.summaries import format_nats
from howsaid.storage import read_json, write_json
from tests.features.signals import create_clip
from tests.pfc import studies
from tests.pfc.studies import create_tables, plan_study, run_study, write_inputs
from tests.reports.latex_documents import compile_latex
from tests.reports.programs import run_program, skip_without_chinese_font

TONES = ["<script>alert(1)</script>", "$x^$", "=1+1", "_疑问句"]
PHRASES = ["מה שלומך?", "50%_", "הוא בא (היום)"]
MARKUP_FEATURE = "</script><img src=x onerror=alert(1)>"
VIEWPORTS = [{"width": 1280, "height": 720}, {"width": 390, "height": 800}]
NAME_CELLS = ".ranking tbody td:nth-child(2) bdi"


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    """A study of four classes, with 24 synthetic features and noise under openSMILE's names."""
    rows, features = create_tables(TONES, PHRASES)
    names = [
        name
        for name in smile.get_feature_names("is11")
        if re.search(r"er(L|D)|mfcc.*\[[35]\]|\[13\]", name)
    ]
    noise = np.random.default_rng(1).normal(size=(len(rows), len(names)))
    features = features.rename(columns={"f0_rise": MARKUP_FEATURE})
    with chdir(tmp_path_factory.mktemp("study")):
        return run_study(write_inputs(rows, features.join(pd.DataFrame(noise, columns=names))))


@pytest.fixture
def page(study_directory, open_page):
    return open_page(study_directory / "report.html")


@pytest.fixture
def ranking(study_directory):
    return Findings.read_file(study_directory / "mine" / "findings.json").ranking


def is_in_viewport(page, locator):
    box, viewport = locator.bounding_box(), page.viewport_size
    return all(
        box[start] >= -1 and box[start] + box[size] <= viewport[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_page_links_every_figure_and_result_file(study_directory, page, ranking):
    names = ["families", "distances", "values", "class_pairs", "agreement", "tsne_all", "tsne_top"]
    links = [link.get_attribute("href") for link in page.locator("figcaption a").all()]
    assert links == [f"figures/mine_{name}.pdf" for name in names]
    assert all((study_directory / link).read_bytes().startswith(b"%PDF") for link in links)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert "chosen on the points shown" in page.inner_text("#figure-mine_tsne_top")
    assert page.locator("#warnings").count() == 0
    headline = read_json(study_directory / "headline.json")
    assert headline["finding"] == page.inner_text("#finding")
    assert f"1 of {len(ranking)} features counts as prosodic" in headline["finding"]

    targets = page.eval_on_selector_all(
        "a", "(all) => all.map((a) => a.download || a.getAttribute('href'))"
    )
    files = {str(path.relative_to(study_directory)) for path in study_directory.rglob("[!.]*.*")}
    assert files - set(targets) == {"report.html", "headline.json"}
    assert "../../index.html" in targets
    with page.expect_download() as download:
        page.get_by_role("link", name="methods.tex").click()
    assert download.value.path().read_bytes() == (study_directory / "methods.tex").read_bytes()


def test_ranking_appends_rows_and_sorts(page, ranking):
    names = page.locator(NAME_CELLS)
    assert names.all_inner_texts() == ranking["description"][:60].tolist()
    names.last.scroll_into_view_if_needed()
    names.nth(81).wait_for()

    page.get_by_role("button", name="Content").click()
    assert names.first.inner_text() == "vowel"
    page.get_by_role("button", name="Content").click()
    assert names.first.inner_text() == "constant"
    assert "no plots" in page.locator(".ranking tbody tr").first.inner_text()

    # The content feature has the highest strict score, in the opposite direction.
    assert ranking["strict_pfc"].idxmax() == "vowel"
    page.get_by_role("button", name="Strict").click()
    expected = ranking[ranking["strict_further"] >= 0.5].nlargest(60, "strict_pfc")
    assert names.all_inner_texts() == expected["description"].tolist()


def test_search_matches_names_and_selects_first_result(page, ranking):
    search_box, names = page.get_by_role("searchbox"), page.locator(NAME_CELLS)
    for query, pattern in {
        "mfcc 3": "MFCC 3:",
        "MFCC3 median": "MFCC 3:.*median",
        "shimmer": "[Ss]himmer",
        "jitter": "[Jj]itter",
        "Jitter, shimmer": "[Jj]itter|[Ss]himmer",
        "NOISE _1": "^noise_1$",
        "rasta 13": "band 13",
        ranking["feature"].iloc[-2]: f"^{re.escape(ranking['description'].iloc[-2])}$",
    }.items():
        search_box.fill(query)
        expected = ranking[ranking["description"].str.contains(pattern)]
        assert page.inner_text(".status") == f"{len(expected)} of {len(ranking)} features", query
        assert names.all_inner_texts() == expected["description"][:60].tolist()
        assert page.inner_text(".details h4").endswith(expected["description"].iloc[0])
        charts = page.locator(".details .chart").all()
        assert [chart.locator("polyline").count() for chart in charts] == [5, 4, 3]
    search_box.fill("no such feature")
    assert page.inner_text(".details") == "No feature matches this search."


def test_back_navigation_restores_search_and_selection(page, study_directory):
    page.get_by_role("searchbox").fill("shimmer")
    page.locator(NAME_CELLS).nth(2).click()
    expected = page.inner_text(".explorer")
    page.goto((study_directory / "headline.json").as_uri())
    page.go_back()
    assert page.get_by_role("searchbox").input_value() == "shimmer"
    assert page.inner_text(".explorer") == expected


@pytest.mark.parametrize("viewport", VIEWPORTS)
def test_keyboard_has_one_row_tab_stop_and_reveals_plots(page, ranking, viewport):
    page.set_viewport_size(viewport)
    page.locator(".ranking th button").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(".details h4") == f"3. {ranking['description'].iloc[2]}"
    assert is_in_viewport(page, page.locator(".details .chart").first)
    for _ in range(7):
        page.keyboard.press("PageDown")
    assert page.inner_text(".details h4").startswith("73. ")
    assert is_in_viewport(page, page.locator(":focus bdi").first)
    page.keyboard.press("Tab")
    assert page.locator(".ranking :focus").count() == 0


def test_narrow_viewport_has_legible_figures_scroll_hints_and_pinned_names(page):
    page.set_viewport_size(VIEWPORTS[1])
    page.wait_for_function("[...document.images].every((image) => image.naturalWidth < 420)")
    page.locator(".explorer .overflowing").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    # 9 pt text is 12 px high at an image's natural width.
    text_sizes = page.evaluate("[...document.images].map((i) => 12 * i.width / i.naturalWidth)")
    assert min(text_sizes) >= 10
    assert page.locator("figure .overflowing").count() == 0
    scroller = page.locator(".explorer .scroll")
    assert "Scroll" in scroller.evaluate("(node) => getComputedStyle(node, '::before').content")
    scroller.evaluate("(node) => { node.scrollIntoView(); node.scrollLeft = node.scrollWidth; }")
    assert is_in_viewport(page, page.locator(NAME_CELLS).first)
    assert is_in_viewport(page, page.locator(".ranking tbody tr:first-child td").last)


def test_labels_are_not_interpreted_as_markup(study_directory, page):
    text = page.inner_text("main")
    assert all(label in text for label in [*TONES, *PHRASES, MARKUP_FEATURE])
    assert "'=1+1" in set(pd.read_csv(study_directory / "mine" / "class_pairs.csv")["class_b"])

    findings = Findings.read_file(study_directory / "mine" / "findings.json")
    charts = build_charts(findings, MARKUP_FEATURE)
    legend = figures.plot_charts(charts[1:2], "", is_narrow=False).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == sorted(TONES)


def test_hebrew_is_right_to_left_on_the_page(page):
    offsets = page.locator("td bdi", has_text=PHRASES[0]).evaluate(
        """(cell) => [...cell.textContent].map((_, i) => {
            const letter = new Range();
            letter.setStart(cell.firstChild, i);
            letter.setEnd(cell.firstChild, i + 1);
            return letter.getBoundingClientRect().left;
        })"""
    )
    assert offsets == sorted(offsets, reverse=True)


@pytest.mark.filterwarnings("error")
def test_hebrew_is_right_to_left_in_figures():
    def render_text(text):
        figure = create_figure(3, 1)
        figure.text(0.1, 0.5, text, fontsize=20)
        return np.frombuffer(FigureCanvasAgg(figure).print_to_buffer()[0], np.uint8)

    override = "\N{LEFT-TO-RIGHT OVERRIDE}"
    actual = render_text("Both " + truncate_label("מה זה?"))
    assert np.array_equal(actual, render_text(override + "Both " + "מה זה?"[::-1]))
    assert not np.array_equal(actual, render_text(override + "Both מה זה?"))


def test_pdf_contains_hebrew_and_chinese_labels(study_directory):
    skip_without_chinese_font()
    path = study_directory / "figures" / "mine_values.pdf"
    text = run_program("pdftotext", path, "-")
    assert "疑问句" in text
    assert "שלומך" in text
    assert "LastResort" not in run_program("pdffonts", path)


@pytest.fixture(scope="module")
def confounded_directory(tmp_path_factory):
    """A study that is marked synthetic, with a confound, an unknown speaker and missing rows."""
    root = tmp_path_factory.mktemp("confounded")
    (root / "SYNTHETIC").touch()
    (root / "project").mkdir()
    rows, features = create_tables(tones=["50%", "a_b"])
    rows["phrase"] += rows["tone"]
    rows["speaker"] = rows["speaker"].replace("s7", "Unknown")
    with chdir(root / "project"):
        config = write_inputs(rows, features[2:], bins=12)
        config["corpora"]["c"]["path"] = root / "project" / "corpus.csv"
        return run_study(config)


QUALIFIERS = ["synthetic", "confounded with content", "not one identified", "no row for 2 of the"]


def test_qualifiers_appear_on_page_index_and_figures(confounded_directory, open_page):
    page = open_page(confounded_directory / "report.html")
    warnings = page.locator("#warnings")
    assert warnings.bounding_box()["y"] < page.locator("#finding").bounding_box()["y"]
    index_path = confounded_directory.parents[1] / "index.html"
    write_index([confounded_directory], ["c"], index_path)
    texts = [warnings.inner_text()]
    page.get_by_role("link", name="All results").click()
    texts.append(page.inner_text("main:has(.qualifier)"))
    assert all(qualifier in text for qualifier in QUALIFIERS for text in texts)
    utterances = pd.read_csv(confounded_directory / "utterances.csv")
    assert utterances["speaker_group"].isna().equals(utterances["speaker"] == "Unknown")
    figure_text = run_program("pdftotext", confounded_directory / "figures/mine_families.pdf", "-")
    assert "synthetic data; content confound; unknown speakers" in figure_text


def test_methods_text_compiles_and_states_what_ran(confounded_directory, tmp_path):
    for name in ("methods.tex", "references.bib"):
        (confounded_directory / name).copy_into(tmp_path)
    text, log = compile_latex(r"\hyphenpenalty=10000\sloppy\input{methods}", tmp_path)
    assert "undefined" not in log
    threshold = read_json(confounded_directory / "mine" / "findings.json")["threshold"]
    expected = [
        "48 utterances by 7 speakers",
        "“50%” (24), “a_b” (24)",
        "24 features from mine.csv",
    ]
    expected += ["12 bins", "within speaker (", f"({format_nats(threshold)} for mine)", *QUALIFIERS]
    assert [phrase for phrase in expected if phrase not in text] == []
    keys = re.findall(r"@\w+\{(\w+)", (tmp_path / "references.bib").read_text())
    assert keys == ["fishman_opher_pfc", "maaten2008tsne", "molder2021snakemake"]


def test_page_is_written_for_one_speaker_and_one_constant_feature(tmp_path, open_page):
    rows, features = create_tables(speaker_count=1)
    with chdir(tmp_path):
        directory = run_study(write_inputs(rows, features[["id", "constant"]], content=None))
    page = open_page(directory / "report.html")
    assert page.inner_text("#finding").startswith("No feature")
    assert "one speaker" in page.inner_text("#warnings")
    assert "cross-validated" not in (directory / "methods.tex").read_text()


def test_page_reports_best_layer_for_each_label(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    rows, features = create_tables(tones=list("abcde"), phrases=["one", "two"], speaker_count=4)
    generator = np.random.default_rng(0)
    rows["file"] = [
        str(create_clip(tmp_path / f"{index}.wav", 0.1 * generator.normal(size=4000)).path)
        for index in rows.index
    ]
    config = write_inputs(rows, features, feature_sets=["./encoder"])
    shape = {"num_hidden_layers": 2, "hidden_size": 40}
    write_json({"model_type": "bert", **shape}, "encoder/config.json")
    with pytest.raises(UserError, match="not a speech encoder"):
        plan_study(config)

    # The encoder is mocked: each layer of its output encodes one label column.
    write_json({"model_type": "whisper", **shape}, "encoder/config.json")
    layers = generator.normal(size=(len(rows), 3, 80))
    for layer, column in enumerate(["speaker", "tone", "phrase"]):
        layers[:, layer] += generator.normal(size=(5, 80))[rows[column].factorize()[0]]
    layers[:, :, 0] = 1000 * generator.normal(size=(len(rows), 3))
    monkeypatch.setattr(studies, "extract_shard", lambda shard: None)
    monkeypatch.setattr(
        FeatureIndex, "read_arrays", lambda *_: [{"layers": item} for item in layers]
    )
    provenance = {"precision": ["bf16"], "transformers": ["5.0.1"]}
    monkeypatch.setattr(FeatureIndex, "_read_provenance", lambda _: provenance)

    directory = run_study(config)
    page = open_page(directory / "report.html")
    assert re.fullmatch(
        "In encoder, layer 1 .* prosody .*, layer 2 .* content .*, layer 0 .* speaker .*",
        page.inner_text("#finding"),
    )
    assert page.locator("table.layers tr").count() == 1 + 3
    assert page.locator("#figure-encoder_layers").count() == 1
    assert "Share of utterances below" in page.inner_text(".details")
    assert "extracted with transformers 5.0.1; scored with numpy" in page.inner_text(".versions")
    methods = (directory / "methods.tex").read_text()
    assert re.search(r"\\cite\{radford2023whisper\} \(revision \w{12}, in bf16\)", methods)


@pytest.mark.parametrize("name", ["initial", *smile.FEATURE_SETS])
def test_builtin_features_have_distinct_descriptions(name):
    is_initial = name == "initial"
    names = [*initial.NAMES, initial.CENTROID] if is_initial else smile.get_feature_names(name)
    descriptions = {
        describe_feature(feature, name if is_initial else "opensmile") for feature in names
    }
    assert len(descriptions) == len(names)
    assert not [text for text in descriptions if "_" in text or text in names]


def test_report_module_does_not_import_torch():
    code = "import sys, howsaid.reports.pfc.page; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib" in modules
    assert not {"torch", "opensmile"} & set(modules)
