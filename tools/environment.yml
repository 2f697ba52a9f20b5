# What ./dev adds to the toolchain once a command needs it.
name: spate
channels:
  - conda-forge
dependencies:
  # Tests, benchmarks and `./dev run python`
  - pip=26.2
  - pytest=9.1
  - numpy=2.5
  - pyarrow-core=25.0
  - scikit-learn=1.9
  - pandas=3.0
  - polars=1.44
  - onnxruntime=1.24
  - python-xxhash=3.7
  - seaweedfs=4.18  # an S3 server
  - grpcurl=1.9  # a gRPC client
  - curl=8  # for the guides. Its minor version is that of the toolchain's libcurl
  - python-confluent-kafka=2.14
  - prometheus_client=0.26
  - auditwheel=6.6
  # Linters
  - clang-tools=22.1
  - clang-22=22.1  # for clang-tidy's headers, and to build under the sanitizers
  - compiler-rt22=22.1
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
