// A stream of the simulated device: a queue, and a thread that works through it.

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "spate/base/random.h"
#include "spate/base/trace.h"
#include "spate/device/device.h"
#include "spate/device/sim/checker.h"
#include "spate/device/sim/sim_options.h"

namespace spate::sim {

// What the streams of one device have in common.
struct StreamContext {
  const SimOptions options;
  Checker& checker;
  Tracer* tracer = nullptr;
  std::atomic<int64_t> copies = 0;
};

class SimStream final : public Stream {
 public:
  // It is given the operands again, with addresses that it may follow.
  using Work = std::move_only_function<void(std::span<const Operand>)>;

  SimStream(StreamContext& context, std::string_view track);
  ~SimStream() override;

  void copy(std::span<const std::byte> from, std::span<std::byte> to) override;
  EventPtr record() override;
  // Any event will do, so a test can hold a stream back with one of its own.
  void wait(const EventPtr& event) override;

  // Queues a kernel. `name` must be a literal.
  void launch(std::string_view name, std::vector<Operand> operands, Work work);

 private:
  using Job = std::move_only_function<void()>;

  void submit(Checker::Kind kind, std::string_view name, std::vector<Operand> operands, Work work);
  std::chrono::microseconds next_delay(Checker::Kind kind);
  void push(Job job);
  void work_through_queue(const std::stop_token& stop);

  StreamContext& context_;
  Checker& checker_;
  const std::string track_;
  const size_t number_;

  std::mutex mutex_;  // held from a call to the checker to its push, so that both see one order
  std::condition_variable_any changed_;
  Random random_;
  std::deque<Job> queue_;
  std::jthread thread_;
};

}  // namespace spate::sim
