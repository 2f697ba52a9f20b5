name: spate-race-lightgbm
channels:
  - conda-forge
dependencies:
  - python=3.12
  - lightgbm=4.7.*=cpu*
  - pandas=3.0
  - pyarrow=25
  - scikit-learn=1.9
