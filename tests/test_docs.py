import re
import runpy

import pytest
import yaml

from howsaid.config.loading import load_config
from tests.conftest import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("demo/*.md")]
CONFIGS = [
    pytest.param(block, id=page.name)
    for page in sorted(PAGES)
    for block in re.findall(r"```yaml\n(corpora:.*?)```", page.read_text("utf-8"), re.DOTALL)
]


def test_the_config_reference_matches_the_model():
    reference = runpy.run_path(str(ROOT / "docs/config_reference.py"))
    assert reference["PAGE_PATH"].read_text("utf-8") == reference["render_page"]()


@pytest.mark.parametrize("block", CONFIGS)
def test_each_complete_config_in_the_docs_is_valid(block):
    assert load_config(yaml.safe_load(block)).corpora


def test_links_between_pages_resolve():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
