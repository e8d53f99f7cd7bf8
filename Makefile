# By default, envs/create_venv.sh finds an interpreter of the version in .python-version.
PYTHON ?=
VENV ?= .venv
CONDA ?= micromamba
BIN := $(VENV)/bin
CONSTRAINTS := envs/constraints.txt
GENSIM_ENV := .venv-gensim

.PHONY: demo test test-gensim lint bench install FORCE

demo: install
	$(BIN)/howsaid run config.yaml

# Three workers for two cores, since the Slurm tests mostly wait.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(PYTEST)

# The import makes a broken environment an error, where pytest would skip the tests.
test-gensim: $(GENSIM_ENV)/installed
	$(GENSIM_ENV)/bin/python -c 'import gensim'
	$(GENSIM_ENV)/bin/python -m pytest -m gensim tests/features/test_word_fasttext.py

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.pfc

install: $(VENV)/installed

# The script rewrites this file only if the environment is missing or of another Python version.
$(VENV)/pyvenv.cfg: FORCE
	@sh envs/create_venv.sh "$(VENV)" "$(PYTHON)"

$(VENV)/installed: pyproject.toml $(CONSTRAINTS) $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --constraint $(CONSTRAINTS) --editable .
	@touch $@

# The package with one of its extras.
$(VENV)/installed-%: pyproject.toml $(CONSTRAINTS) $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --constraint $(CONSTRAINTS) --editable '.[$*]'
	@touch $@ $(VENV)/installed

$(GENSIM_ENV)/installed: envs/gensim.yaml
	rm -rf $(GENSIM_ENV)
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/$(GENSIM_ENV)" --file $<
	@touch $@
