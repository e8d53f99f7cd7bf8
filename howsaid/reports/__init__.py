"""Pages, figures and LaTeX tables, made from the result files."""
