PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
SCALE ?=
FORMAT ?=
# For example: make run NOTEBOOKS=notebooks/06_splitter.ipynb
NOTEBOOKS ?=

.PHONY: run lab data figures results model

run: $(READY)  ## execute the lessons, and rewrite their outputs and figures
	$(if $(SCALE),HELPERS_SCALE=$(SCALE)) $(if $(FORMAT),HELPERS_FORMAT=$(FORMAT)) $(BIN)/python tools/execute.py $(NOTEBOOKS)

lab: $(READY)  ## open JupyterLab
	$(BIN)/jupyter lab

data: $(READY)  ## fetch the corpora
	$(BIN)/python -m helpers data

figures: $(READY)  ## redraw figures 5.2 to 5.5; takes FORMAT=pdf, RUN=data/runs and LOOK=my.toml
	$(BIN)/python -m helpers figures --format "$(FORMAT)" $(if $(RUN),--run "$(RUN)") $(if $(LOOK),--look "$(LOOK)")

results: $(READY)  ## train and search Opinosis anew, under data/runs or HELPERS_RUNS
	$(BIN)/python -m helpers results --scale $(or $(SCALE),reduced)

model: $(READY)  ## train the command line's default model
	$(BIN)/python -m helpers train data/window_shop.csv --filler "Small Talk" --out data/models/window_shop

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) tools/install.py

-include tools/maintain.mk
