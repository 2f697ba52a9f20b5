// The CPU's vectorised kernels in each instruction set that this processor has, not only its best.

#include <hwy/targets.h>

#include "tests/kernels/cases.h"

namespace spate {
namespace {

TEST(SimdTest, EveryInstructionSetMatchesThePortableKernels) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target | HWY_STATIC_TARGET);
    Rig rig(open_cpu());
    KernelCases cases(rig);
    cases.pool();
    cases.pairs();
    cases.sparse_matmul();
    cases.pooled_matmul();
    cases.pooled_pairs();
    cases.weighted_pairs();
    cases.bias_gradient();
    cases.rowwise();
    cases.groups();
    cases.list_losses();
    cases.optimizers();
    cases.compression();
    cases.matmul(Precision::kBf16);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace spate
