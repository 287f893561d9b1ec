# From the top of the checkout: conda env create -f environment.yml
name: tensorschool
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.11
  - charset-normalizer
  - filelock
  - jupyterlab>=4
  - matplotlib-base
  - numpy>=2
  - psutil
  - rich
  - scikit-learn
  - typer
  - pip
  - pip:
      - nbgrader==0.9.6
      - --editable .
