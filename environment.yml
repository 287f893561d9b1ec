# From the top of the checkout: conda env create -f environment.yml
name: tensorschool
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.11
  - charset-normalizer
  - einops
  - filelock
  - jupyterlab>=4
  - matplotlib-base
  - numpy>=2
  - psutil
  - scikit-learn
  - tqdm
  - typer
  - pip
  - pip:
      - nbgrader==0.9.6
      - --editable .
