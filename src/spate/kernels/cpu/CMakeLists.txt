find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)

if(NOT DNNL_CPU_THREADING_RUNTIME MATCHES "THREADPOOL")
  message(FATAL_ERROR "Spate runs oneDNN on its own threads, so it needs oneDNN's threadpool "
                      "build. This one uses ${DNNL_CPU_THREADING_RUNTIME}.")
endif()

spate_library(cpu_kernels
  SOURCES cpu_backend.cpp matmul.cpp simd.cpp
  PUBLIC Spate::kernels
  PRIVATE DNNL::dnnl hwy::hwy)

# These would each add a copy of the kernels that is no faster than the next target down.
target_compile_definitions(spate_cpu_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2)")

# Highway compiles this file once for each target, by having it include itself.
set_source_files_properties(simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
