PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint bench docs vectors

demo: .venv/.installed
	$(BIN)/e3dpc demo

test: .venv/.installed
	$(BIN)/pytest

test-slow: .venv/.installed
	$(BIN)/pytest -m slow --numprocesses=0

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# On generated data, and the vision model. Keep the machine otherwise idle.
bench: .venv/.installed
	for name in room sight_area reading encoders scaling; do $(BIN)/python benchmarks/$$name.py || exit; done

# Rewrites the page of settings from their docstrings.
docs: .venv/.installed
	$(BIN)/python -m stages.config.reference > docs/all-settings.md

# Recomputes the class vectors that ship with the package. It downloads the text and vision models.
vectors: .venv/.installed
	$(BIN)/python -m stages.class_vectors.text_model
	$(BIN)/python -m stages.vision.siglip

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
