#include "spate/serve/workspace.h"

namespace spate::serving {

Workspace::Workspace(Backend& backend, const input::RowShape& shape)
    : device_(backend.device()),
      allocator_({}, {.first_mib = 8, .refill_mib = 8}),
      stream_(device_.make_stream("compute")),
      kernels_(backend.make_kernels({*stream_, allocator_, alone_})),
      collator_(shape, input::Collator::Need::kKeys, allocator_),
      slicer_(shape.fields(), shape.histories, allocator_) {}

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
