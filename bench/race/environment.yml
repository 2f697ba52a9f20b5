# The peer, and where spate.torch is tested. It is kept apart from Spate's toolchain,
# since PyTorch brings another oneDNN.
name: spate-race
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - polars=1.44
  - scikit-learn=1.9
  - pytest=9.1
