PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint vectors

demo: .venv/.installed
	$(BIN)/e3dpc demo

test: .venv/.installed
	$(BIN)/pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Recomputes the class vectors that ship with the package. It downloads the text model.
vectors: .venv/.installed
	$(BIN)/python -m stages.class_vectors.text_model

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
