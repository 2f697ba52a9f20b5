#include "spate/kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/base/units.h"
#include "spate/device/cpu/cpu_device.h"
#include "spate/kernels/cpu/matmul.h"
#include "spate/kernels/cpu/simd.h"

namespace spate {
namespace {

// TakeLargest in O(n): a threshold from a sample, one vectorised scan, and an exact finish.
//
// Keeps scratch memory between calls.
class CpuSelection {
 public:
  void run(const kernel::TakeLargest& work);

 private:
  SimdKernels simd_ = simd_kernels();
  std::vector<uint32_t> sample_;
  std::vector<uint64_t> candidates_;  // priorities, by index
  std::vector<uint64_t> ranked_;
};

// Counting from 0.
template <class T>
T nth_largest(std::vector<T>& values, size_t n) {
  std::ranges::nth_element(values, values.begin() + n, std::greater());
  return values[n];
}

void CpuSelection::run(const kernel::TakeLargest& work) {
  constexpr size_t kValuesPerSample = 64;
  const size_t wanted = work.entries.size();
  Random random(work.values.size());
  sample_.resize(work.values.size() / kValuesPerSample);
  for (uint32_t& magnitude : sample_) {
    magnitude = kernel::magnitude_of(work.values[random.below(work.values.size())]);
  }

  // Three deviations low, so that a second scan is rare. The result does not depend on the sample.
  const double expected = static_cast<double>(wanted) / kValuesPerSample;
  auto place = static_cast<size_t>(expected + 3 * std::sqrt(expected)) + 1;
  for (candidates_.clear(); candidates_.size() < wanted; place *= 4) {
    candidates_.clear();
    simd_.find_large(work.values, place < sample_.size() ? nth_largest(sample_, place) : 0,
                     candidates_);
  }

  ranked_ = candidates_;
  const uint64_t least = nth_largest(ranked_, wanted - 1);
  int64_t taken = 0;
  for (const uint64_t priority : candidates_) {
    if (priority >= least) work.take(kernel::index_with(priority), taken++);
  }
}

// How many items of `floats` values make a slice: enough that handing it out costs little.
int64_t grain(int64_t floats) {
  constexpr int64_t kFloatsPerSlice = 32 * 1024;
  return divide_up(kFloatsPerSlice, std::max<int64_t>(floats, 1));
}

class CpuKernels final : public Kernels {
 public:
  explicit CpuKernels(const KernelContext& context)
      : allocator_(context.allocator),
        pool_(context.pool),
        tracer_(context.tracer),
        matmul_(context.allocator, context.pool) {}

  void launch(const Kernel& kernel) override {
    std::visit(
        [&](const auto& work) {
          if (work.size() == 0) return;
          const Span span(tracer_, work.kName);
          run(work);
        },
        kernel);
  }

  bool has_bf16() const override { return matmul_.has_bf16(); }

 private:
  // A kernel that has no tuned form runs in its portable one.
  template <class Work>
  void run(const Work& work) {
    int64_t cost = 1;
    if constexpr (requires { work.cost(); }) cost = work.cost();
    pool_.parallel_slices(work.size(), grain(cost), [&](int64_t begin, int64_t end) {
      const Work local = work;  // so that the compiler need not reload its fields after each store
      for (int64_t i = begin; i < end; ++i) local(i);
    });
  }

  template <class Work>
  void run(SimdKernels::Slice<Work> slice, const Work& work, int64_t items, int64_t floats) {
    pool_.parallel_slices(items, grain(floats),
                          [&](int64_t begin, int64_t end) { slice(work, begin, end); });
  }

  void run(const kernel::Matmul& work) {
    if (work.k == 0) return run<kernel::Matmul>(work);
    matmul_.run(work);
  }

  // However narrow a list is, following its index costs as much as several values.
  void run(const kernel::Pool& work) { run(simd_.pool, work, work.lists, work.width + 8); }

  void run(const kernel::Pairs& work) {
    run(simd_.pairs, work, work.size() / work.dim, work.fields * work.dim);
  }
  void run(const kernel::PairsGradient& work) {
    run(simd_.pairs_gradient, work, work.size() / work.dim, work.fields * work.dim);
  }
  void run(const kernel::Adam& work) { run(simd_.adam, work, work.size(), 4); }
  void run(const kernel::Momentum& work) { run(simd_.momentum, work, work.size(), 3); }
  void run(const kernel::Accumulate& work) { run(simd_.accumulate, work, work.size(), 3); }
  void run(const kernel::TakeLargest& work) { selection_.run(work); }

  // Each slice of rows has sums of its own, and those are then added in order.
  void run(const kernel::BiasGradient& work) {
    const int64_t columns = work.size();
    const int64_t rows = grain(columns);
    const int64_t slices = divide_up(work.rows, rows);
    const Buffer scratch = allocator_.allocate(Place::host(), slices * columns * sizeof(float));
    const std::span sums(reinterpret_cast<float*>(scratch.data()), slices * columns);
    pool_.parallel_slices(work.rows, rows, [&](int64_t begin, int64_t end) {
      kernel::BiasGradient slice = work;
      slice.out = sums.subspan(begin / rows * columns, columns);
      slice.accumulate = false;
      simd_.bias_gradient(slice, begin, end);
    });
    simd_.bias_gradient({.gradient = sums, .out = work.out, .accumulate = work.accumulate}, 0,
                        slices);
  }

  Allocator& allocator_;
  TaskPool& pool_;
  Tracer* tracer_;
  SimdKernels simd_ = simd_kernels();
  CpuMatmul matmul_;
  CpuSelection selection_;
};

class CpuBackend final : public Backend {
 public:
  Device& device() override { return device_; }
  std::unique_ptr<Kernels> make_kernels(const KernelContext& context) override {
    return std::make_unique<CpuKernels>(context);
  }

 private:
  CpuDevice device_;
};

}  // namespace

std::unique_ptr<Backend> open_cpu(const BackendOptions& options) {
  if (options.index != 0) {
    throw InputError(
        "there is no cpu:{}. Use --device cpu, with --threads to choose how many cores.",
        options.index);
  }
  return std::make_unique<CpuBackend>();
}

}  // namespace spate
