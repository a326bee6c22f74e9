PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
MAIN := .venv/$(BIN)
# The oldest Keras that we allow treats masks differently, so the layers are tested on it too.
OLD_KERAS := .venv/old-keras
PARALLEL := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
# The installs below leave compiling to the first import. Without a cache, every process would
# spend seconds on compiling TensorFlow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full lint docs notebooks benchmark

demo: .venv/installed-demo
	$(MAIN)/keras-sam demo --out demo --overwrite

test: .venv/installed-dev
	$(MAIN)/python -m pytest $(PARALLEL)

test-full: .venv/installed-dev
	$(MAIN)/python -m pip install --quiet --no-compile torch==2.13.0 --editable ".[spark]"
	$(MAIN)/python -m pytest $(PARALLEL) -m ""
	$(MAIN)/python -m pip install --quiet --no-deps --upgrade --target $(OLD_KERAS) keras==3.15.1
	PYTHONPATH=$(OLD_KERAS) $(MAIN)/python -m pytest $(PARALLEL) -m "" tests/layers

lint: .venv/installed-dev
	$(MAIN)/ruff check .
	$(MAIN)/ruff format --check .
	$(MAIN)/mypy
	$(MAIN)/lint-imports

docs: .venv/installed-dev
	$(MAIN)/mkdocs build --strict

notebooks: .venv/installed-dev
	$(MAIN)/python notebooks/renew.py

benchmark: .venv/installed-demo
	@test -n "$(DATA)" || { echo "Usage: make benchmark DATA=folder-with-yelp_stars.parquet"; exit 2; }
	$(MAIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	$(MAIN)/python -m benchmarks.speed $(DATA)

.venv/installed-%: setup.cfg
	test -d .venv || $(PYTHON) -m venv .venv
	$(MAIN)/python -m pip install --quiet --no-compile --editable ".[demo,$*]"
	touch $@
