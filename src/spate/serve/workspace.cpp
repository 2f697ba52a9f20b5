#include "spate/serve/workspace.h"

namespace spate::serving {

Workspace::Workspace(Backend& backend, const input::RowShape& shape)
    : device_(backend.device()),
      allocator_({}, {.first_mib = 8, .refill_mib = 8}),
      stream_(device_.make_stream("compute")),
      kernels_(backend.make_kernels({*stream_, allocator_, alone_})),
      collator_(shape, input::Collator::Need::kKeys, allocator_),
      slicer_(shape.fields(), shape.histories, allocator_) {}

}  // namespace spate::serving
