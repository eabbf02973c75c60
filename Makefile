PYTHON ?= python3
COLAB_PYTHON ?= python3.13
BIN := .venv/bin
READY := .venv/ready
SCALE ?=
FORMAT ?=
# For example: make run NOTEBOOKS=notebooks/06_splitter.ipynb
NOTEBOOKS ?=
# Two tests at a time with a thread each are faster than one with two threads.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
OVERLAYS := build/transformers5/ready build/ipywidgets7/ready

.PHONY: review run test check lint lab data figures verify results model benchmark stamp colab lock assignments grade site

run: $(READY)  ## execute the notebooks, and rewrite their outputs and figures
	$(if $(SCALE),HELPERS_SCALE=$(SCALE)) $(if $(FORMAT),HELPERS_FORMAT=$(FORMAT)) $(BIN)/python tools/execute.py $(NOTEBOOKS)

test: $(READY) $(OVERLAYS)  ## all tests, which execute every notebook; then the quick ones on transformers 5
	$(PYTEST) --durations=12
	PYTHONPATH=$(CURDIR)/build/transformers5 $(PYTEST) -m "not notebook and not install"

check: lint  ## the fast loop: lint, types and the tests that need no notebook or new environment
	$(PYTEST) -m "not notebook and not install"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)  ## open JupyterLab
	$(BIN)/jupyter lab

data: $(READY)  ## fetch the corpora
	$(BIN)/python -m helpers data

figures: $(READY)  ## redraw figures 5.2 to 5.5; takes FORMAT=pdf, RUN=data/runs and LOOK=my.toml
	$(BIN)/python -m helpers figures --format "$(FORMAT)" $(if $(RUN),--run "$(RUN)") $(if $(LOOK),--look "$(LOOK)")

verify: $(READY)  ## recompute five stored searches from the corpus
	$(BIN)/python -m helpers.experiments.verify

results: $(READY)  ## train and search Opinosis anew, under data/runs or HELPERS_RUNS
	$(BIN)/python -m helpers results --scale $(or $(SCALE),reduced)

model: $(READY)  ## train the command line's default model
	$(BIN)/python -m helpers train data/window_shop.csv --filler "Small Talk" --out data/models/window_shop

benchmark: $(READY)  ## speed and memory; wants idle cores
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/gpu.py
	PYTHONPATH=tests $(BIN)/python benchmarks/feeding.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/one_pass.py
	$(BIN)/python benchmarks/command_line.py

assignments: $(READY)  ## write the students' edition to build/assignments
	$(BIN)/python notebooks/assignments/hand_out.py build/assignments

grade: $(READY)  ## grade a folder of notebooks into its grades.csv: make grade SUBMISSIONS=folder
	$(BIN)/python notebooks/assignments/grade.py "$(or $(SUBMISSIONS),$(error Name the folder: make grade SUBMISSIONS=folder))"

site: $(READY)  ## build the site to read the course on, in build/site
	$(BIN)/python docs/site/build_site.py

review: $(READY)  ## let git show and merge notebooks cell by cell, in this clone
	git config diff.jupyternotebook.command '"$(CURDIR)/$(BIN)/git-nbdiffdriver" diff'
	git config merge.jupyternotebook.driver '"$(CURDIR)/$(BIN)/git-nbmergedriver" merge %O %A %B %L %P'

stamp: $(READY)  ## write pyproject.toml's address into the set-up cells and badges
	$(BIN)/python notebooks/colab/stamp.py

colab: $(READY) build/colab/ready  ## run each notebook through its set-up cell, on Colab's versions
	$(BIN)/python notebooks/colab/rehearse.py build/colab $(NOTEBOOKS)

build/colab/ready: notebooks/colab/versions.txt
	$(COLAB_PYTHON) -m venv --clear build/colab
	build/colab/bin/pip install --requirement $<
	touch $@

# Colab's versions of two packages, which tests put in front of those in .venv.
build/transformers5/ready: notebooks/colab/versions.txt | $(READY)
	$(BIN)/pip install --quiet --upgrade --no-warn-conflicts --target $(@D) --constraint $< transformers
	touch $@

build/ipywidgets7/ready: notebooks/colab/versions.txt | $(READY)
	$(BIN)/pip install --quiet --upgrade --target $(@D) --constraint $< --no-deps ipywidgets ipython_genutils
	touch $@

lock: $(READY)  ## record the versions that are now in .venv
	{ head -n 1 requirements.lock; $(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//'; } > .venv/lock
	mv .venv/lock requirements.lock

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.lock --editable ".[thesis,finetuning,trainer,lab,site,dev]"
	touch $@
