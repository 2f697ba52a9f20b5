// What one thread needs of its own to take rows through a network that many share.

#pragma once

#include <memory>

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

}  // namespace spate::serving
