#include "spate/device/sim/sim_stream.h"

#include <cstring>
#include <future>
#include <utility>

#include "spate/base/error.h"

namespace spate::sim {
namespace {

class SimEvent final : public Event {
 public:
  SimEvent(Checker& checker, VectorClock clock, std::shared_future<void> reached)
      : checker_(checker), clock_(std::move(clock)), reached_(std::move(reached)) {}

  bool fired() const override {
    if (reached_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    tell_host();
    return true;
  }

  void wait() const override {
    reached_.wait();
    checker_.look_for_host_access();
    tell_host();
  }

  const Checker& checker() const { return checker_; }
  const VectorClock& clock() const { return clock_; }
  // For a stream to wait on: the host learns nothing by it.
  const std::shared_future<void>& reached() const { return reached_; }

 private:
  void tell_host() const {
    checker_.host_waited(clock_);
    checker_.throw_if_failed();
  }

  Checker& checker_;
  VectorClock clock_;
  std::shared_future<void> reached_;
};

}  // namespace

SimStream::SimStream(StreamContext& context, std::string_view track)
    : context_(context),
      checker_(context.checker),
      track_(track),
      number_(checker_.add_stream(Place::device(context.options.index), track)),
      random_(hash_of(context.options.seed, number_)),
      thread_([this](const std::stop_token& stop) { work_through_queue(stop); }) {}

SimStream::~SimStream() {
  thread_.request_stop();
  thread_.join();
  checker_.host_waited(checker_.record(number_));
}

// As under CUDA, a plain host source is read before the call returns, and a plain host target is
// waited for.
void SimStream::copy(std::span<const std::byte> from, std::span<std::byte> to) {
  ensure(from.size() == to.size(), "cannot copy {} bytes into {}", from.size(), to.size());
  if (from.empty()) return;
  std::vector<std::byte> snapshot;
  if (checker_.is_plain_host(from.data())) {
    snapshot.assign(from.begin(), from.end());
    from = snapshot;
  }
  const Operand source{const_cast<std::byte*>(from.data()), from.size(), false};
  submit(Checker::Kind::kCopy, "copy", {source, {to.data(), to.size(), true}},
         [kept = std::move(snapshot)](std::span<const Operand> ends) {
           std::memmove(ends[1].data, ends[0].data, ends[0].size);
         });
  if (context_.copies++ == context_.options.copies_before_failure) {
    checker_.fail(fmt::format("a copy on the {} stream was made to fail", track_));
  }
  if (checker_.is_plain_host(to.data())) synchronize();
}

EventPtr SimStream::record() {
  std::promise<void> reached;
  const std::scoped_lock lock(mutex_);
  auto event = std::make_shared<SimEvent>(checker_, checker_.record(number_), reached.get_future());
  push([reached = std::move(reached)] mutable { reached.set_value(); });
  return event;
}

void SimStream::wait(const EventPtr& event) {
  const std::scoped_lock lock(mutex_);
  const auto* const own = dynamic_cast<const SimEvent*>(event.get());
  if (own != nullptr && &own->checker() == &checker_) {
    checker_.stream_waited(number_, own->clock());
    push([reached = own->reached()] { reached.wait(); });
  } else {
    push([event] { event->wait(); });
  }
}

void SimStream::launch(std::string_view name, std::vector<Operand> operands, Work work) {
  submit(Checker::Kind::kKernel, name, std::move(operands), std::move(work));
}

void SimStream::submit(Checker::Kind kind, std::string_view name, std::vector<Operand> operands,
                       Work work) {
  const std::scoped_lock lock(mutex_);
  checker_.admit(number_, kind, name, operands);
  push([this, name, delay = next_delay(kind), operands = std::move(operands),
        work = std::move(work)] mutable {
    const Span span(context_.tracer, name, track_);
    std::this_thread::sleep_for(delay);
    checker_.run([&] { work(operands); });
  });
}

std::chrono::microseconds SimStream::next_delay(Checker::Kind kind) {
  const SimOptions& options = context_.options;
  auto delay = kind == Checker::Kind::kCopy ? options.copy_time : options.kernel_time;
  if (random_.below(8) == 0) delay += decltype(delay)(random_.below(options.jitter.count()));
  return delay;
}

void SimStream::push(Job job) {
  queue_.push_back(std::move(job));
  changed_.notify_one();
}

// A request to stop takes effect once the queue is empty.
void SimStream::work_through_queue(const std::stop_token& stop) {
  std::deque<Job> jobs;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (!changed_.wait(lock, stop, [&] { return !queue_.empty(); })) return;
      jobs.swap(queue_);
    }
    for (; !jobs.empty(); jobs.pop_front()) {
      try {
        jobs.front()();
      } catch (const std::exception& error) {
        checker_.fail(error.what());
      }
    }
  }
}

}  // namespace spate::sim
