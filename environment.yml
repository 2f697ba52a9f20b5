# The toolchain and libraries that ./dev installs.
name: spate
channels:
  - conda-forge
dependencies:
  # Building
  - gxx=14.4
  - binutils
  - cmake=4.4
  - ninja
  - ccache
  # Packing wheels
  - patchelf>=0.18
  - pyproject-metadata
  - wheel
  # Libraries
  - onednn=3.13=threadpool*
  - libhwy=1.4
  - libarrow=25
  - libparquet=25
  - orc
  - fmt=12
  - cli11=2.7
  - tomlplusplus=3
  - nlohmann_json=3
  - libutf8proc=2
  - xxhash=0.8
  - fast_float
  - openmpi=5.0
  - libgrpc=1.82
  - libonnx=1.22
  - nanobind=2.12
  - libboost-headers=1.91
  - simdjson=4
  - prometheus-cpp=1.3
  - librdkafka=2
  # Tests and benchmarks
  - gtest
  - benchmark
  - jemalloc
  - python=3.12
  - pytest
  - pyarrow-core=25
  - scikit-learn
  - pandas
  - polars
  - onnxruntime
  - python-xxhash
  - seaweedfs  # an S3 server
  - grpcurl  # a gRPC client
  - python-confluent-kafka
  - prometheus_client
  - pip
  # Linters
  - clang-tools=22
  - clang-22  # for clang-tidy's headers, and to build under the sanitizers
  - compiler-rt22
  - ruff=0.16
  - mypy
  - shellcheck
