// What one thread needs of its own to take rows through a network that many share.

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/data/batch_slice.h"
#include "spate/io/input/encode/collate.h"
#include "spate/kernels/backend.h"
#include "spate/nn/compute.h"

namespace spate::serving {

// One thread at a time may use it.
class Workspace {
 public:
  // The back end, which is the CPU's, must outlive it.
  Workspace(Backend& backend, const input::RowShape& shape);

  Compute compute() { return {device_, allocator_, *stream_, *kernels_}; }
  input::Collator& collator() { return collator_; }
  BatchSlicer& slicer() { return slicer_; }

 private:
  Device& device_;
  Allocator allocator_;
  TaskPool alone_{1};
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Kernels> kernels_;
  input::Collator collator_;
  BatchSlicer slicer_;
};

// As many workspaces as have been in use at once. Thread-safe.
class WorkspacePool {
 public:
  WorkspacePool(Backend& backend, input::RowShape shape)
      : backend_(backend), shape_(std::move(shape)) {}

  // Lends one for the call.
  void use(FunctionRef<void(Workspace&)> work);

 private:
  std::unique_ptr<Workspace> take();

  Backend& backend_;
  const input::RowShape shape_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> free_;
};

}  // namespace spate::serving
