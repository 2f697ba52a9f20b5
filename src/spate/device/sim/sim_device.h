// A device for testing asynchrony without a GPU.
//
// It has memory of its own, and streams that run on their own threads with seeded delays. It is
// strict where a GPU would silently corrupt: see checker.h. After a fault, every copy, launch and
// wait on the host throws a DeviceError that describes it.
//
// It cannot see the host touch pinned memory that a stream is using. ThreadSanitizer can.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "spate/base/trace.h"
#include "spate/device/device.h"
#include "spate/device/sim/sim_options.h"

namespace spate {

class SimDevice final : public Device {
 public:
  // A device made with a `peer` is in the same machine: they can copy to each other, wait for each
  // other's events and use the same pinned memory, and they fail together.
  explicit SimDevice(const SimOptions& options = {}, Tracer* tracer = nullptr,
                     const SimDevice* peer = nullptr);
  ~SimDevice() override;

  std::string name() const override;
  Place place() const override;
  SystemMemory& memory() override;
  SystemMemory& pinned_memory() override;
  std::unique_ptr<Stream> make_stream(std::string_view track) override;

  // The rule that was broken, if any, even in a destructor. An injected failure is not a fault.
  std::vector<std::string> faults() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace spate
