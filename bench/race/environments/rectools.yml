# RecTools itself is in rectools.txt. It needs a NumPy before 2.
name: spate-race-rectools
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip=26.2
  - pytorch-cpu=2.13
  - numpy=1.26
  - pandas=2.3
  - scipy=1.17
  - pydantic=2.14
  - attrs=23
  - typeguard=4.6
  - pytorch-lightning=2.5
  - threadpoolctl=3.7
  - tqdm=4.70
