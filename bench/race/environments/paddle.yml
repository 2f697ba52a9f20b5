# PaddlePaddle itself is in paddle.txt.
name: spate-race-paddle
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip=26.2
  - polars=1.44
  - scikit-learn=1.9
