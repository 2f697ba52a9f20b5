// One stream of work on one device, and the tensors that it works on.

#pragma once

#include "spate/device/device.h"
#include "spate/kernels/backend.h"
#include "spate/kernels/kernels.h"
#include "spate/scope/scope.h"
#include "spate/tensor/tensor.h"

namespace spate {

// A bundle of references, cheap to copy. `kernels` runs on `stream`.
struct Compute {
  Device& device;
  Allocator& allocator;
  Stream& stream;
  Kernels& kernels;

  // Uninitialised floats on the device.
  Tensor empty(const Shape& shape) const {
    return {allocator, device.place(), DType::kFloat32, shape};
  }

  // Queue a copy to the device, or to where the host can read it once the stream has got that far.
  // `scope` holds both ends meanwhile. A tensor that is already there, or absent, is returned as
  // is.
  Tensor upload(const Tensor& tensor, Scope& scope) const;
  Tensor download(const Tensor& tensor, Scope& scope) const;

  // These wait for the stream, so they are for setting up and saving, not for steps.
  void write(const Tensor& from_host, const Tensor& to_device) const;
  Tensor read(const Tensor& from_device) const;
};

// A stream of a device, with its kernels: what one thread computes with.
class DeviceContext {
 public:
  // `track` names it in a trace. All that it is given must outlive it.
  DeviceContext(Backend& backend, std::string_view track, Allocator& allocator, TaskPool& pool,
                Tracer* tracer = nullptr)
      : device_(backend.device()),
        allocator_(allocator),
        stream_(device_.make_stream(track)),
        kernels_(backend.make_kernels({*stream_, allocator, pool, tracer})) {}

  Compute compute() const { return {device_, allocator_, *stream_, *kernels_}; }

 private:
  Device& device_;
  Allocator& allocator_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Kernels> kernels_;
};

}  // namespace spate
