import re

import pytest

from howsaid.reports import references
from howsaid.reports.latex import escape_latex
from howsaid.reports.references import format_citation, read_catalog, write_methods
from tests.reports.latex_documents import compile_latex


def test_escaped_text_is_typeset_literally_in_table_rows(tmp_path):
    labels = ["[a]", "*b", r"\input{x}", "50%_&#$", "a~b^c", "<d|e>", "f--g", "!`h", "Ärger"]
    rows = r" \\ ".join(map(escape_latex, ["first\n\nrow\x00", *labels]))
    text, _ = compile_latex(rf"\begin{{tabular}}{{l}}{rows}\end{{tabular}}", tmp_path)
    assert text.split()[:-1] == ["first", "row", *labels]


def test_every_catalog_entry_compiles(tmp_path):
    catalog = read_catalog()
    write_methods("All" + format_citation(*catalog), tmp_path)
    text, log = compile_latex(r"\input{methods}", tmp_path)
    assert "undefined" not in log
    assert f"[{len(catalog)}]" in text
    assert "Wöllmer" in text


def test_citation_mappings_use_catalog_keys():
    mappings = [value for name, value in vars(references).items() if name.endswith("_CITATIONS")]
    keys = {key for mapping in mappings for keys in mapping.values() for key in keys}
    assert "busso2008iemocap" in keys
    assert keys <= set(read_catalog())


def test_bibliography_contains_only_cited_works(tmp_path):
    citation = format_citation("holm1979simple", "lin1989concordance")
    label = escape_latex(r"\cite{hu2022lora} שאלה")
    write_methods(f"A{citation}, B{citation} and {label}.", tmp_path)
    keys = re.findall(r"@\w+\{(\w+)", (tmp_path / "references.bib").read_text())
    assert keys == ["holm1979simple", "lin1989concordance"]
    assert "XeLaTeX" in (tmp_path / "methods.tex").read_text("utf-8")
    with pytest.raises(KeyError, match="unknown2020"):
        write_methods(format_citation("unknown2020"), tmp_path)
