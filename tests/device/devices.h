// The fixture through which one suite runs on every device. Link to `test_devices`, and write:
//
//   using StreamTest = DeviceTest;
//   TEST_P(StreamTest, Copies) { ... }
//   INSTANTIATE_TEST_SUITE_P(On, StreamTest, all_devices(), device_name);

#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "spate/base/error.h"
#include "spate/device/sim/sim_device.h"
#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/kernels/cuda/cuda_backend.h"
#include "spate/kernels/sim/sim_backend.h"
#include "spate/tensor/tensor.h"

namespace spate {

// A back end, and all that it takes to run kernels on it. If it is the simulated device, a fault
// that is left when the rig goes fails the test.
class Rig {
 public:
  explicit Rig(std::unique_ptr<Backend> backend, const AllocatorOptions& options = {},
               int threads = 2)
      : backend_(std::move(backend)),
        allocator_(std::in_place, std::vector{&device()}, options),
        pool_(threads),
        compute_(device().make_stream("compute")),
        kernels_(backend_->make_kernels({*compute_, *allocator_, pool_})) {}

  ~Rig() {
    kernels_.reset();
    compute_.reset();
    allocator_.reset();
    if (const auto* sim = dynamic_cast<const SimDevice*>(&device())) {
      EXPECT_THAT(sim->faults(), testing::IsEmpty());
    }
  }

  Backend& backend() { return *backend_; }
  Device& device() { return backend_->device(); }
  Allocator& allocator() { return *allocator_; }
  TaskPool& pool() { return pool_; }
  Stream& compute() { return *compute_; }
  Kernels& kernels() { return *kernels_; }

  // A copy in the device's place, complete on return.
  Tensor upload(const Tensor& tensor) {
    Tensor copy(allocator(), device().place(), tensor.type(), tensor.shape());
    compute().copy(tensor.bytes(), copy.bytes());
    compute().synchronize();
    return copy;
  }
  template <class T>
  Tensor upload(const std::vector<T>& values) {
    return upload(Tensor::of(allocator(), values));
  }

  // The values once all that is queued on the compute stream is done.
  template <class T = float>
  std::vector<T> download(const Tensor& tensor) {
    std::vector<T> values(tensor.size());
    compute().copy(std::as_bytes(tensor.values<T>()), std::as_writable_bytes(std::span(values)));
    compute().synchronize();
    return values;
  }

 private:
  std::unique_ptr<Backend> backend_;
  std::optional<Allocator> allocator_;
  TaskPool pool_;
  std::unique_ptr<Stream> compute_;
  std::unique_ptr<Kernels> kernels_;
};

inline std::unique_ptr<Backend> open_test_backend(const std::string& name, uint64_t seed = 0) {
  const BackendOptions options{.seed = seed};
  if (name == "cpu") return open_cpu(options);
  if (name == "sim") return open_sim(options);
  ensure(name == "cuda", "there is no test back end {}", name);
  return open_cuda(options);
}

// The cases of hardware that is missing are skipped with the reason. A fixture that overrides
// SetUp() must call this one and return if IsSkipped().
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      rig_.emplace(open_test_backend(GetParam()));
    } catch (const InputError& missing) {
      if (GetParam() == "cpu" || GetParam() == "sim") throw;
      GTEST_SKIP() << missing.what();
    }
  }

  Rig& rig() { return *rig_; }
  Backend& backend() { return rig_->backend(); }
  Device& device() { return rig_->device(); }
  Allocator& allocator() { return rig_->allocator(); }
  TaskPool& pool() { return rig_->pool(); }
  Stream& compute() { return rig_->compute(); }
  Kernels& kernels() { return rig_->kernels(); }

 private:
  std::optional<Rig> rig_;
};

inline auto all_devices() { return testing::Values("cpu", "sim", "cuda"); }

inline std::string device_name(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace spate
