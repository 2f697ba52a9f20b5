# The toolchain: what ./dev installs in order to configure and build. tools/environment.yml adds to it.
name: spate
channels:
  - conda-forge
dependencies:
  # Building
  - gxx=14.4
  - sysroot_linux-64=2.34  # the oldest glibc that runs Spate. ./dev and the wheel's tag name it too
  - libstdcxx=16.2
  - binutils=2.46
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - python=3.12
  # Packing wheels
  - patchelf=0.19
  - scikit-build-core=1.1
  # Libraries
  - onednn=3.13.*=threadpool*
  - libhwy=1.4
  - libarrow=25.0
  - libparquet=25.0
  - orc=2.3
  - fmt=12.2
  - cli11=2.7
  - tomlplusplus=3.3
  - nlohmann_json=3.12
  - libutf8proc=2.11
  - libiconv=1.18
  - xxhash=0.8
  - fast_float=8.1
  - openmpi=5.0
  - openssl=3
  - libabseil=20260526
  - libprotobuf=7.35
  - libgrpc=1.82
  - libonnx=1.22
  - nanobind=2.12
  - libboost-headers=1.91
  - simdjson=4.6
  - prometheus-cpp=1.3
  - librdkafka=2.14
  # Libraries of the tests and benchmarks, which CMake looks for at the start
  - gtest=1.18
  - benchmark=1.9
  - jemalloc=5.3
