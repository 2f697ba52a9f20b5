# Vowpal Wabbit itself is in vw.txt.
name: spate-race-vw
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip=26.2
  - polars=1.44
  - scikit-learn=1.9
