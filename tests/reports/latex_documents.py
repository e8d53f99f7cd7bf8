"""Compiling generated LaTeX in a two-column article."""

import shutil
import subprocess

import pytest

PREAMBLE = (
    r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
)


def compile_latex(body, directory):
    """Compile `body` in `directory`, with references.bib if it cites; return the text and log."""
    if not all(map(shutil.which, ("pdflatex", "bibtex", "pdftotext"))):
        pytest.skip("pdflatex, bibtex or pdftotext is not on PATH")
    if subprocess.run(["kpsewhich", "lmodern.sty", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("the LaTeX package lmodern or booktabs is not installed")

    def run_command(*command):
        process = subprocess.run(command, cwd=directory, capture_output=True, errors="replace")
        assert process.returncode == 0, process.stdout
        return process.stdout

    has_bibliography = (directory / "references.bib").exists()
    bibliography = r"\bibliographystyle{plain}\bibliography{references}" * has_bibliography
    source = "\n".join([PREAMBLE, r"\begin{document}", body, bibliography, r"\end{document}"])
    (directory / "article.tex").write_text(source, "utf-8")
    pdflatex = ("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "article")
    log = run_command(*pdflatex)
    if has_bibliography:
        assert "Warning" not in run_command("bibtex", "article")
        run_command(*pdflatex)
        log = run_command(*pdflatex)
    return " ".join(run_command("pdftotext", "-raw", "article.pdf", "-").split()), log
