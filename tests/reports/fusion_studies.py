"""Small synthetic fusion studies, and the checks that all of their pages must pass."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import soundfile

from howsaid.reports.fusion.page import write_report
from howsaid.reports.index import write_index
from tests.experiment.runner import run_study
from tests.workflow.tiny import write_corpus

HEBREW, CHINESE = "שאלה", "陈述句"


def run_report(config, **settings):
    """Run the study `s` with its report and the index, and return its absolute directory."""
    plan = run_study(config, **settings)
    write_report(plan)
    write_index([plan.directory], [], Path("results/index.html"))
    return plan.directory.absolute()


def write_segment_corpus():
    """Write tones that are cut from one recording per speaker, and return a config for them.

    The class follows the pitch, except in each speaker's third clip.
    """
    config = write_corpus(Path())
    table = pd.read_csv("table.csv")
    for speaker, files in table.groupby("speaker")["file"]:
        samples = np.concatenate([soundfile.read(file)[0] for file in files])
        soundfile.write(f"audio/{speaker} #1.wav", samples, 16_000)
    index = table.groupby("speaker").cumcount()
    table.assign(
        file="audio/" + table["speaker"] + " #1.wav",
        start=index / 2,
        end=index / 2 + 0.5,
        valence=np.where((table["tone"] == "high") | (index == 2), HEBREW, CHINESE),
    ).to_csv("table.csv", index=False)
    return config


def read_cells(page, selector):
    """Return the text of each cell in the data rows of the table `selector`."""
    return page.eval_on_selector_all(
        f"{selector} tr:has(td):not(.group)",
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))",
    )


def parse_score(text):
    return float(text.rstrip("†‡§*").replace("−", "-"))


def assert_page_is_usable(page, directory):
    """Check the links to `directory`, and the layout in a wide and a narrow viewport."""
    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    targets = {unquote(link.partition("#")[0]) for link in links if not link.startswith("data:")}
    assert all((directory / target).exists() for target in targets)
    files = [*directory.glob("*.csv"), *directory.glob("figures/*.pdf")]
    assert {path.relative_to(directory).as_posix() for path in files} <= targets
    assert all(page.locator(link).count() == 1 for link in links if link.startswith("#"))
    assert not {"nan", "None"} & set(page.inner_text("main").split())
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function(
            """() => [...document.images].every(image => image.complete && image.naturalWidth)
                && [...document.querySelectorAll(".scroll")].every(element =>
                    element.classList.contains("overflowing")
                        === element.scrollWidth > element.clientWidth + 1)"""
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width
