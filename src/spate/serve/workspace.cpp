#include "spate/serve/workspace.h"

#include <algorithm>
#include <bit>

namespace spate::serving {
namespace {

// oneDNN generates code for each shape of product, which takes far longer than a request does, and
// requests come in every size. So this cuts a product's rows into runs that are powers of two.
class FewShapes final : public Kernels {
 public:
  explicit FewShapes(std::unique_ptr<Kernels> kernels) : kernels_(std::move(kernels)) {}

  void launch(const Kernel& kernel) override {
    const auto* whole = std::get_if<kernel::Matmul>(&kernel);
    if (whole == nullptr || whole->transpose_a) return kernels_->launch(kernel);
    kernel::Matmul run = *whole;
    for (int64_t first = 0; first < whole->m; first += run.m) {
      run.m = std::min<int64_t>(std::bit_floor<uint64_t>(whole->m - first), kLongestRun);
      run.a = whole->a.subspan(first * run.k, run.m * run.k);
      run.out = whole->out.subspan(first * run.n, run.m * run.n);
      kernels_->launch(run);
    }
  }

  bool has_bf16() const override { return kernels_->has_bf16(); }

 private:
  static constexpr int64_t kLongestRun = 256;

  std::unique_ptr<Kernels> kernels_;
};

}  // namespace

Workspace::Workspace(Backend& backend, const input::RowShape& shape)
    : device_(backend.device()),
      allocator_({}, {.first_mib = 8, .refill_mib = 8}),
      stream_(device_.make_stream("compute")),
      kernels_(std::make_unique<FewShapes>(backend.make_kernels({*stream_, allocator_, alone_}))),
      collator_(shape, /*for_training=*/false, allocator_), slicer_(shape.fields(), shape.histories, allocator_) {}

// The last one back is the first out, since its memory is still in a cache.
std::unique_ptr<Workspace> WorkspacePool::take() {
  if (const std::scoped_lock lock(mutex_); !free_.empty()) {
    std::unique_ptr<Workspace> workspace = std::move(free_.back());
    free_.pop_back();
    return workspace;
  }
  return std::make_unique<Workspace>(backend_, shape_);
}

void WorkspacePool::use(FunctionRef<void(Workspace&)> work) {
  std::unique_ptr<Workspace> workspace = take();
  work(*workspace);
  const std::scoped_lock lock(mutex_);
  free_.push_back(std::move(workspace));
}

}  // namespace spate::serving
