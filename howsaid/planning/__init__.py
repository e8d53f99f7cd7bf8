"""What a config asks for: each piece of work, named by a digest of all that it depends on.

Snakemake builds the plan whenever it parses the Snakefile, so nothing here may import torch,
SciPy, numba or Matplotlib.
"""
