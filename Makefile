PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
NODE_READY := node_modules/.ready
PEERS := build/peers
WINE := build/wine
VISION := build/vision
PARALLEL := -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test long lint bench without-torch wheel installs versions spawn truth wine zoos

demo: $(READY)
	$(BIN)/sphinx-build -W --keep-going docs build/html
	@echo "Open file://$(CURDIR)/build/html/index.html"

# Without npm, the tests that need axe-core are skipped.
test: $(READY) $(if $(shell command -v npm),$(NODE_READY))
	$(BIN)/python -m compileall -q gradviz_core mkdocs_gradviz sphinx_gradviz  # once, for hundreds of processes
	$(BIN)/pytest $(PARALLEL) -m "not long"

# Outside CI, which has no time for them: sweeps, and slow tests in a second host.
long: $(READY)
	$(BIN)/pytest $(PARALLEL) -m long

lint: $(READY) $(NODE_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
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

# Fresh venvs with each extra: from the wheel, and from the sdist and a git URL too.
wheel: $(READY)
	$(BIN)/pytest tests/installs.py -k wheel

installs: $(READY)
	$(BIN)/pytest tests/installs.py

# Outside CI: the tests' blocks in reused workers and in shuffled orders, against forked ones. It takes minutes.
spawn: $(READY)
	$(BIN)/pytest tests/spawning.py

# Outside CI: the test of truth on other people's models. torchvision needs a torch of its own, of several GB.
MODELS ?= random torchvision timm transformers
truth: $(VISION)/.ready
	PYTHONPATH=tests $(VISION)/bin/python -m truth.sweep $(MODELS)

# Outside CI: the autodoc setting on whole libraries, in a layer over that venv. ZOOS picks some, as in: ZOOS=smp
zoos: $(VISION)/.ready
	$(VISION)/bin/python -m venv --without-pip build/$@
	$(VISION)/bin/python -c "import site; print(f'import site; site.addsitedir({site.getsitepackages()[0]!r})')" \
		> "$$(echo build/$@/lib/*/site-packages)/development.pth"
	build/$@/bin/python -m pip install --quiet -c requirements-dev.txt sphinx furo mkdocs mkdocstrings-python \
		einops pytorch-optimizer
	build/$@/bin/python benchmarks/zoos.py $(ZOOS)

$(VISION)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VISION)
	$(VISION)/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 timm transformers==5.27.1 \
		diffusers lightning monai peft segmentation-models-pytorch torch_geometric -e .
	touch $@

# Outside CI: the main builds in Windows' own Python. It needs wine and micromamba.
wine: $(WINE)/.ready
	$(BIN)/pip install --quiet --upgrade --no-deps --target $(WINE)/python/Lib/site-packages .
	$(BIN)/pytest tests/windows.py

# The peers need a system dot. BENCH takes the flags of builds.py, as in: BENCH="--cases full --rounds 3"
bench: $(PEERS)/.ready
	$(PEERS)/bin/python benchmarks/builds.py $(BENCH)
	$(PEERS)/bin/python benchmarks/autodoc.py
	$(BIN)/python benchmarks/library.py
	$(BIN)/python benchmarks/folding.py
	$(PEERS)/bin/python benchmarks/drawing.py
	$(BIN)/python benchmarks/flops.py
	$(BIN)/python benchmarks/recording.py
	$(BIN)/python benchmarks/stopping.py
	$(BIN)/python benchmarks/weight.py

# The tests on other versions, outside CI: each venv has its own torch, which on Linux takes several GB.
# TESTS picks some of them, as in: make versions-oldest TESTS=tests/sphinx
versions: versions-oldest versions-middle versions-python versions-newest python-3.12.3 python-3.13.0
versions-oldest: WITH := python3.11 torch==2.10.0 sphinx==7.4.0 mkdocs==1.6.0 graphviz==0.20.3 pygraphviz==2.0.4 \
	msgspec==0.19.0 pylatexenc==2.10 rcssmin==1.2.0 rjsmin==1.2.0 typst==0.15.0
versions-middle: WITH := python3.12 torch==2.11.0 sphinx==8.2.3
versions-python: WITH := python3.14 torch==2.13.0
versions-newest: WITH := python3.13 torch==2.16.0
versions-%:
	$(firstword $(WITH)) -m venv build/$@
	sed '/^setuptools/!s/==.*//' requirements-dev.txt > build/$@/unpinned.txt
	build/$@/bin/pip install --quiet --upgrade $(wordlist 2,$(words $(WITH)),$(WITH)) -r build/$@/unpinned.txt -e .
	build/$@/bin/pytest $(PARALLEL) $(TESTS)

# Outside CI: the tests of recording on one exact Python. It needs micromamba.
python-%:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/$@ -c conda-forge python=$* pip
	build/$@/bin/python -m pip install --quiet torch==2.13.0 -r requirements-dev.txt -e .
	build/$@/bin/python -m pytest $(PARALLEL) -m "not long" tests/core/api tests/core/execution tests/core/recording

# Outside CI, each in a layer over .venv.
.PHONY: browsers jupyterlab sphinx-7.2
browsers: LAYER := selenium==4.38.0 pillow
browsers: TESTS := tests/in_other_browsers.py
jupyterlab: LAYER := jupyterlab==4.7.0
jupyterlab: TESTS := tests/in_jupyterlab.py
sphinx-7.2: LAYER := sphinx==7.2.6 docutils==0.20.1 myst-parser==4.0.1 sphinx-gallery==0.17.1 'numpydoc<1.9' \
	'furo<2025' 'pydata-sphinx-theme<0.16'
sphinx-7.2: TESTS := tests/sphinx tests/test_autodoc.py tests/test_notebooks.py -k "not mkdocs and not zensical"
browsers jupyterlab sphinx-7.2: $(READY)
	$(BIN)/python -m venv --without-pip build/$@
	$(BIN)/python -c "import site; print(f'import site; site.addsitedir({site.getsitepackages()[0]!r})')" \
		> "$$(echo build/$@/lib/*/site-packages)/development.pth"
	build/$@/bin/python -m pip install --quiet $(LAYER)
	JUPYTER_PATH=$(CURDIR)/.venv/share/jupyter build/$@/bin/python -m pytest $(TESTS)

# pip reads a requirement's markers for this machine, so torch's and Windows' own are named here.
# The minifiers have no wheel for Windows, and work without their compiled part.
# From 3.12, Python itself calls a function that Wine 8 lacks.
$(WINE)/.ready: TARGET := --quiet --target $(WINE)/python/Lib/site-packages -c requirements-dev.txt
$(WINE)/.ready: WHEELS := --platform win_amd64 --python-version 3.11 --only-binary :all:
$(WINE)/.ready: $(READY)
	rm -rf $(WINE)
	micromamba create --yes --quiet --prefix $(CURDIR)/$(WINE)/python --platform win-64 -c conda-forge python=3.11
	$(BIN)/pip install $(TARGET) $(WHEELS) --no-deps torch==2.13.0
	$(BIN)/pip install $(TARGET) $(WHEELS) colorama filelock fsspec networkx numpy setuptools sympy typing-extensions \
		graphviz mkdocs msgspec pygraphviz sphinx
	$(BIN)/pip install $(TARGET) pylatexenc rcssmin rjsmin
	touch $@

# A layer over .venv, so that the tests never see the peers.
$(PEERS)/.ready: $(READY) benchmarks/requirements.txt
	$(BIN)/python -m venv --without-pip $(PEERS)
	$(BIN)/python -c "import site; print(f'import site; site.addsitedir({site.getsitepackages()[0]!r})')" \
		> "$$(echo $(PEERS)/lib/*/site-packages)/development.pth"
	$(PEERS)/bin/python -m pip install --quiet -c requirements-dev.txt -r benchmarks/requirements.txt
	touch $@

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@

$(NODE_READY): package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error
	touch $@
