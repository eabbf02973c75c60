# conda env create -f environment.yml && conda activate bert-course && jupyter lab
name: bert-course
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      # The versions come from the lock file, so this is the environment that `make` builds.
      - --constraint requirements.lock
      - jupyterlab
      - torch
      - transformers
      - flair
      - nltk
      - matplotlib
      - seaborn
      - datasets
      - --editable .[thesis,finetuning,trainer,lab,site,dev]
