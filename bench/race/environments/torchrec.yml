# TorchRec itself is in torchrec.txt. Each of its releases goes with one of PyTorch.
name: spate-race-torchrec
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pip=26.2
  - polars=1.44
  - scikit-learn=1.9
  - pytorch-cpu=2.14
