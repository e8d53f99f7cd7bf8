# The environment of `make test-gensim`: gensim has no wheel for this Python version.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - gensim=4.4.0
  - pandas
  - pyarrow
  - pydantic
  - pytest
  - pyyaml
  - regex
  - safetensors
