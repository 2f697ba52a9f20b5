#include "spate/kernels/cuda/blas_library.h"

#include "spate/base/error.h"
#include "spate/base/shared_library.h"

namespace spate::cuda {

void BlasLibrary::check(std::string_view what, cublasStatus_t status) const {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw DeviceError("{} failed: {}", what, status_name(status));
}

BlasLibrary load_blas(const std::string& file) {
  const SharedLibrary library(
      file, "--device cuda needs cuBLASLt",
      fmt::format(
          "Install cuBLAS for CUDA {} and add its folder to LD_LIBRARY_PATH, or use --device cpu.",
          CUBLAS_VER_MAJOR));
  return {
      .create = SPATE_FIND(library, cublasLtCreate),
      .destroy = SPATE_FIND(library, cublasLtDestroy),
      .status_name = SPATE_FIND(library, cublasLtGetStatusName),
      .create_operation = SPATE_FIND(library, cublasLtMatmulDescCreate),
      .set_operation = SPATE_FIND(library, cublasLtMatmulDescSetAttribute),
      .destroy_operation = SPATE_FIND(library, cublasLtMatmulDescDestroy),
      .create_layout = SPATE_FIND(library, cublasLtMatrixLayoutCreate),
      .destroy_layout = SPATE_FIND(library, cublasLtMatrixLayoutDestroy),
      .create_preference = SPATE_FIND(library, cublasLtMatmulPreferenceCreate),
      .set_preference = SPATE_FIND(library, cublasLtMatmulPreferenceSetAttribute),
      .destroy_preference = SPATE_FIND(library, cublasLtMatmulPreferenceDestroy),
      .find_algorithms = SPATE_FIND(library, cublasLtMatmulAlgoGetHeuristic),
      .matmul = SPATE_FIND(library, cublasLtMatmul),
  };
}

}  // namespace spate::cuda
