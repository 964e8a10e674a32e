PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
NODE_READY := node_modules/.ready

.PHONY: demo test lint bench without-torch

demo: $(READY)
	$(BIN)/sphinx-build -W --keep-going docs build/html
	@echo "Open file://$(CURDIR)/build/html/gallery.html"

test: $(READY) $(NODE_READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY) $(NODE_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run --silent lint

# The manual from its cache: in another folder, from a real install, with no torch and no system Graphviz.
without-torch: demo
	rm -rf build/without-torch
	$(PYTHON) -m venv build/without-torch/venv
	build/without-torch/venv/bin/pip install --quiet -c requirements-dev.txt ".[sphinx]" furo
	cp -R docs build/without-torch/docs
	cd build/without-torch && ! venv/bin/python -c "import torch" 2>/dev/null
	cd build/without-torch && PATH= GRADVIZ_EXECUTE=never venv/bin/sphinx-build -q -W docs html
	cmp build/html/gallery.html build/without-torch/html/gallery.html

bench: $(READY)
	$(BIN)/python benchmarks/builds.py
	$(BIN)/python benchmarks/stopping.py

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@

$(NODE_READY): package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error
	touch $@
