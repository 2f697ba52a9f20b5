# RecTools itself is in rectools.txt. It needs a NumPy before 2.
name: spate-race-rectools
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13
  - numpy=1.26
  - pandas=2.3
  - scipy
  - pydantic=2
  - attrs=23
  - typeguard=4
  - pytorch-lightning=2.5
  - threadpoolctl
  - tqdm
