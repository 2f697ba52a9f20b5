#include "spate/kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/device/cpu/cpu_device.h"
#include "spate/kernels/cpu/matmul.h"
#include "spate/kernels/cpu/products.h"
#include "spate/kernels/cpu/simd.h"
#include "spate/kernels/cpu/towers.h"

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

// The kernels of a step run on the thread that launches them, since the step is split into slices.
// Those that update weights come after it, and are split among the pool's threads.
template <class Work>
constexpr bool kUpdatesWeights =
    std::is_same_v<Work, kernel::Adam> || std::is_same_v<Work, kernel::Momentum> ||
    std::is_same_v<Work, kernel::Scale> || std::is_same_v<Work, kernel::Accumulate>;

class CpuKernels final : public Kernels, private Cores {
 public:
  // Without a pool, it does everything on the calling thread.
  CpuKernels(Allocator& allocator, TaskPool* pool, Tracer* tracer)
      : allocator_(allocator), pool_(pool), tracer_(tracer), matmul_(allocator) {}

  void launch(const Kernel& kernel) override { launch_all({&kernel, 1}); }

  void launch_all(std::span<const Kernel> kernels) override {
    pieces_.clear();
    for (const Kernel& kernel : kernels) {
      std::visit([&](const auto& work) { run_or_cut(work, kernel); }, kernel);
    }
    if (pieces_.empty()) return;
    const Span span(tracer_, std::visit([](const auto& work) { return work.kName; }, kernels[0]));
    pool_->parallel_for(std::ssize(pieces_), [&](int64_t i) {
      const Piece piece = pieces_[i];
      std::visit([&](const auto& work) { run_part(work, piece.begin, piece.end); }, *piece.kernel);
    });
  }

  bool has_bf16() const override { return matmul_.has_bf16(); }
  const Cores* cores() const override { return pool_ != nullptr ? this : nullptr; }

 private:
  struct Piece {
    const Kernel* kernel;
    int64_t begin, end;
  };

  TaskPool& pool() const override { return *pool_; }
  std::unique_ptr<Kernels> one_core(Allocator& scratch) const override {
    return std::make_unique<CpuKernels>(scratch, nullptr, tracer_);
  }

  template <class Work>
  void run_or_cut(const Work& work, const Kernel& kernel) {
    const int64_t size = work.size();
    if (size == 0) return;
    if (!kUpdatesWeights<Work> || pool_ == nullptr) {
      const Span span(tracer_, work.kName);
      return run(work);
    }
    constexpr int64_t kValuesInAPiece = 8 * 1024;
    for (int64_t begin = 0; begin < size; begin += kValuesInAPiece) {
      pieces_.push_back({&kernel, begin, std::min(begin + kValuesInAPiece, size)});
    }
  }

  // A kernel that has no tuned form runs in its portable one. It is a copy, so that the compiler
  // need not reload its fields after each store.
  template <class Work>
  void run_part(const Work work, int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; ++i) work(i);
  }
  void run_part(const kernel::Adam& work, int64_t begin, int64_t end) const {
    simd_.adam(work, begin, end);
  }
  void run_part(const kernel::Momentum& work, int64_t begin, int64_t end) const {
    simd_.momentum(work, begin, end);
  }
  void run_part(const kernel::Accumulate& work, int64_t begin, int64_t end) const {
    simd_.accumulate(work, begin, end);
  }

  void run(const auto& work) { run_part(work, 0, work.size()); }
  void run(const kernel::Matmul& work) {
    work.k == 0 ? run_part(work, 0, work.size()) : matmul_.run(work);
  }
  void run(const kernel::Pool& work) { products_.pool(work); }
  void run(const kernel::PooledMatmul& work) { products_.pooled_matmul(work, allocator_); }
  void run(const kernel::PooledMatmulGradient& work) {
    products_.pooled_matmul_gradient(work, allocator_);
  }
  void run(const kernel::Pairs& work) { simd_.pairs(work); }
  void run(const kernel::PairsGradient& work) { simd_.pairs_gradient(work); }
  void run(const kernel::PooledPairs& work) { simd_.pooled_pairs(work); }
  void run(const kernel::PooledPairsGradient& work) { simd_.pooled_pairs_gradient(work); }
  void run(const kernel::WeightedPairs& work) { simd_.weighted_pairs(work); }
  void run(const kernel::WeightedPairsGradient& work) { simd_.weighted_pairs_gradient(work); }
  void run(const kernel::PairWeightsGradient& work) { simd_.pair_weights_gradient(work); }
  void run(const kernel::BiasGradient& work) { simd_.bias_gradient(work); }
  void run(const kernel::Attention& work) { towers_.attention(work); }
  void run(const kernel::AttentionQueryGradient& work) { towers_.attention_query_gradient(work); }
  void run(const kernel::AttentionKeyGradient& work) { towers_.attention_key_gradient(work); }
  void run(const kernel::LogPartition& work) { towers_.log_partition(work); }
  void run(const kernel::Normalize& work) { towers_.normalize(work); }
  void run(const kernel::NormalizeGradient& work) { towers_.normalize_gradient(work); }
  void run(const kernel::Dropout& work) { towers_.dropout(work); }
  void run(const kernel::ScaleRows& work) { towers_.scale_rows(work); }
  void run(const kernel::TakeLargest& work) { selection_.run(work); }

  Allocator& allocator_;
  TaskPool* pool_;
  Tracer* tracer_;
  SimdKernels simd_ = simd_kernels();
  SimdProducts products_ = simd_products();
  SimdTowers towers_ = simd_towers();
  CpuMatmul matmul_;
  CpuSelection selection_;
  std::vector<Piece> pieces_;
};

class CpuBackend final : public Backend {
 public:
  Device& device() override { return device_; }
  std::unique_ptr<Kernels> make_kernels(const KernelContext& context) override {
    return std::make_unique<CpuKernels>(context.allocator, &context.pool, context.tracer);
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
