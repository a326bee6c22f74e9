PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
MAIN := .venv/$(BIN)
# KerasHub needs an older Keras, so the pretrained extra gets an environment of its own. That also
# tests the layers on both Keras releases, which treat masks differently.
SECOND := .venv-pretrained/$(BIN)
SECOND_TESTS := tests/pretrained tests/layers/test_contract.py tests/release/test_fixtures.py::test_a_model_with_a_pretrained_encoder
PARALLEL := --numprocesses 2 --dist loadgroup --no-loadscope-reorder
# The installs below leave compiling to the first import. Without a cache, every process would
# spend seconds on compiling TensorFlow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full lint docs benchmark

demo: .venv/installed-demo
	$(MAIN)/keras-sam demo --out demo --overwrite

test: .venv/installed-dev .venv-pretrained/installed
	$(MAIN)/python -m pytest $(PARALLEL)
	$(SECOND)/python -m pytest $(PARALLEL) $(SECOND_TESTS)

test-full: .venv/installed-dev .venv-pretrained/installed
	$(MAIN)/python -m pip install --quiet --no-compile torch==2.13.0
	$(MAIN)/python -m pytest $(PARALLEL) -m ""
	$(SECOND)/python -m pytest $(PARALLEL) -m "" $(SECOND_TESTS) tests/layers/test_encoders.py

lint: .venv/installed-dev
	$(MAIN)/ruff check .
	$(MAIN)/ruff format --check .
	$(MAIN)/mypy
	$(MAIN)/lint-imports

docs: .venv/installed-dev
	$(MAIN)/mkdocs build --strict

benchmark: .venv/installed-demo
	@test -n "$(DATA)" || { echo "Usage: make benchmark DATA=folder-with-yelp_stars.parquet"; exit 2; }
	$(MAIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	$(MAIN)/python -m benchmarks.speed $(DATA)

.venv/installed-%: setup.cfg
	test -d .venv || $(PYTHON) -m venv .venv
	$(MAIN)/python -m pip install --quiet --no-compile --editable ".[demo,$*]"
	touch $@

.venv-pretrained/installed: setup.cfg
	test -d .venv-pretrained || $(PYTHON) -m venv .venv-pretrained
	$(SECOND)/python -m pip install --quiet --no-compile --editable ".[pretrained]" \
		pytest pytest-xdist hypothesis
	touch $@
