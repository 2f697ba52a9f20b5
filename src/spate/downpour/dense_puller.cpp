#include "spate/downpour/dense_puller.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>

namespace spate {
namespace {

Place staging_for(std::span<Device* const> devices) {
  const auto stages = [](const Device* device) { return device->staging_place() != Place::host(); };
  return std::ranges::any_of(devices, stages) ? Place::pinned() : Place::host();
}

}  // namespace

DensePuller::DensePuller(DenseSource& source, const DenseCut& cut, std::vector<Device*> devices,
                         Allocator& allocator, int threads, const PullerOptions& options,
                         std::stop_token stop, Tracer* tracer)
    : source_(source),
      devices_(std::move(devices)),
      allocator_(allocator),
      options_(options),
      interrupt_(std::move(stop)),
      tracer_(tracer),
      staging_(allocator, staging_for(devices_), DType::kFloat32, {cut.size()}),
      versions_(cut.tables, -1),
      now_{std::vector<int64_t>(threads)},
      live_(threads),
      tables_(cut.tables, {RetryPolicy(options.retries), now_}) {
  if (options.threshold < 1 || options.most_stale_steps < options.threshold) {
    throw InputError("--pull-every must be from 1 up to --max-stale, which is {}, not {}.",
                     options.most_stale_steps, options.threshold);
  }
  for (Device* device : devices_) copies_.push_back(device->make_stream("dense pull"));
  thread_ = std::jthread(std::bind_front(&DensePuller::run, this));
}

DensePuller::Live::Live(DensePuller& puller, int thread) : puller_(puller), thread_(thread) {
  puller.refresh();
  puller.set_live(thread, true);
}

DensePuller::Live::~Live() { puller_.set_live(thread_, false); }

// A thread that leaves may have been the slowest, so a table may be due now.
void DensePuller::set_live(int thread, bool live) {
  const std::scoped_lock lock(mutex_);
  live_[thread] = live;
  wanted_.notify_one();
}

void DensePuller::advance(int thread) {
  const std::scoped_lock lock(mutex_);
  ++now_.steps[thread];
  wanted_.notify_one();
}

template <class Condition>
void DensePuller::wait(std::unique_lock<std::mutex>& lock, Condition fresh) {
  const auto over = [&] { return error_ || stopped_ || std::ranges::all_of(tables_, fresh); };
  if (!over()) {
    const Span span(tracer_, "wait for dense weights");
    published_.wait(lock, over);
  }
  if (error_) std::rethrow_exception(error_);
}

std::shared_ptr<const DenseSnapshot> DensePuller::pick_up(int thread) {
  std::unique_lock lock(mutex_);
  wait(lock,
       [&](const DenseTable& table) { return lag(table, thread) < options_.most_stale_steps; });
  ensure(snapshot_ != nullptr, "dense weights were picked up before any had been pulled");
  return snapshot_;
}

void DensePuller::refresh() {
  std::unique_lock lock(mutex_);
  const int64_t forced = ++now_.forced;
  wanted_.notify_one();
  wait(lock, [&](const DenseTable& table) { return table.pulled.forced >= forced; });
}

void DensePuller::stop() {
  refresh();
  thread_ = {};
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  published_.notify_all();
}

int64_t DensePuller::lag(const DenseTable& table, int thread) const {
  return now_.steps[thread] - table.pulled.steps[thread];
}

bool DensePuller::is_due(const DenseTable& table) const {
  if (table.pulled.forced < now_.forced) return true;
  std::optional<int64_t> slowest;
  for (int thread = 0; thread < std::ssize(live_); ++thread) {
    const int64_t steps = lag(table, thread);
    if (steps >= options_.most_stale_steps) return true;
    if (live_[thread]) slowest = std::min(slowest.value_or(steps), steps);
  }
  return slowest >= options_.threshold;
}

// Gives nothing only when it is asked to stop.
std::vector<int> DensePuller::wait_for_due(const std::stop_token& stop, Moment& began) {
  std::vector<int> due;
  std::optional<Clock::time_point> next_retry;
  const auto look = [&] {
    const Clock::time_point now = Clock::now();
    next_retry.reset();
    for (const auto& [index, table] : std::views::enumerate(tables_)) {
      if (!is_due(table)) continue;
      if (table.retry <= now) due.push_back(static_cast<int>(index));
      next_retry = std::min(next_retry.value_or(table.retry), table.retry);
    }
  };

  std::unique_lock lock(mutex_);
  for (look(); due.empty() && !stop.stop_requested(); look()) {
    const auto changed = [&, seen = now_, live = live_] {
      return now_.steps != seen.steps || now_.forced != seen.forced || live_ != live;
    };
    next_retry ? wanted_.wait_until(lock, stop, *next_retry, changed)
               : wanted_.wait(lock, stop, changed);
  }
  began = now_;
  return stop.stop_requested() ? std::vector<int>() : due;
}

void DensePuller::pull(std::span<const int> tables, const Moment& began) {
  const Span span(tracer_, "pull dense weights", "dense puller");
  const std::vector<DenseSource::Pulled> outcomes = source_.pull(tables, staging_.host<float>());
  bool changed = false;
  for (const auto& [table, version] : std::views::zip(tables, outcomes)) {
    if (version) versions_[table] = *version;
    changed = changed || version;
  }
  const auto fresh = changed && !std::ranges::contains(versions_, -1) ? copy_to_devices() : nullptr;

  const std::scoped_lock lock(mutex_);
  if (fresh) snapshot_ = fresh;
  for (const auto& [index, version] : std::views::zip(tables, outcomes)) {
    DenseTable& table = tables_[index];
    if (version) {
      table.retries.succeeded();
      table.pulled = began;
    } else {
      throw_if_stopped(interrupt_);
      table.retry = table.retries.failed(source_.server_of(index), version.error());
    }
  }
  published_.notify_all();
}

std::shared_ptr<const DenseSnapshot> DensePuller::copy_to_devices() {
  auto snapshot = std::make_shared<DenseSnapshot>(std::vector<Tensor>(), versions_);
  for (const Device* device : devices_) {
    snapshot->weights.emplace_back(allocator_, device->place(), DType::kFloat32, staging_.shape());
  }
  for (const auto& [copy, weights] : std::views::zip(copies_, snapshot->weights)) {
    copy->copy(staging_.bytes(), weights.bytes());
  }
  // The next pull writes to staging, and any stream may read the snapshot.
  for (const auto& copy : copies_) copy->synchronize();
  return snapshot;
}

void DensePuller::run(const std::stop_token& stop) {
  try {
    Moment began;
    while (true) {
      const std::vector<int> due = wait_for_due(stop, began);
      if (due.empty()) return;
      pull(due, began);
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    error_ = std::current_exception();
    published_.notify_all();
  }
}

}  // namespace spate
