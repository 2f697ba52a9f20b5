find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)

if(NOT DNNL_CPU_THREADING_RUNTIME MATCHES "THREADPOOL")
  message(FATAL_ERROR "Spate runs oneDNN on its own threads, so it needs oneDNN's threadpool "
                      "build. This one uses ${DNNL_CPU_THREADING_RUNTIME}.")
endif()

spate_library(cpu_kernels
  SOURCES cpu_backend.cpp matmul.cpp products.cpp simd.cpp towers.cpp
  PUBLIC Spate::kernels
  PRIVATE DNNL::dnnl hwy::hwy)

# These would each add a copy of the kernels that is no faster than the next target down. A
# tile's sums are an array of vectors, which SVE's cannot be.
target_compile_definitions(spate_cpu_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")

# Highway compiles these files once for each target, by having each include itself.
set_source_files_properties(products.cpp simd.cpp towers.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
