// What Spate needs from a processor: memory, ordered queues of work, and events between them.
//
// The allocator, the scope monitor and the buffered reader know a device only by these interfaces.
// A failure of the device is a DeviceError, from the call that caused it or from a later wait.

#pragma once

#include <compare>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "spate/base/error.h"

namespace spate {

// Where memory is.
struct Place {
  enum class Kind { kHost, kPinned, kDevice };

  Kind kind = Kind::kHost;
  int index = 0;  // which device

  static constexpr Place host() { return {Kind::kHost}; }
  // Host memory that a device can copy from and to while the host does something else.
  static constexpr Place pinned() { return {Kind::kPinned}; }
  static constexpr Place device(int number) { return {Kind::kDevice, number}; }

  constexpr bool host_can_access() const { return kind != Kind::kDevice; }

  friend constexpr auto operator<=>(const Place&, const Place&) = default;
};

// "host", "pinned" or "device 0". The name lets fmt print a Place.
std::string format_as(Place place);

// A point in a stream. It fires once all the work queued before it is done. Thread-safe.
class Event {
 public:
  virtual ~Event() = default;

  virtual bool fired() const = 0;
  // Blocks the host until it has fired.
  virtual void wait() const = 0;
};

using EventPtr = std::shared_ptr<const Event>;

// A queue of work that runs in order, apart from the host and from other streams. Whoever queues
// work keeps its memory alive until the work is done. Thread-safe; its destructor waits for it.
class Stream {
 public:
  virtual ~Stream() = default;

  // Copies between any two places. The spans have the same size. Plain host memory is finished with
  // when the call returns, which may take a wait; only pinned memory is copied in the background.
  virtual void copy(std::span<const std::byte> from, std::span<std::byte> to) = 0;
  virtual EventPtr record() = 0;
  // Holds back later work on this stream, not the host, until the event has fired.
  virtual void wait(const EventPtr& event) = 0;

  void synchronize() { record()->wait(); }
};

// A place's system allocator, which the pool draws its chunks from. Thread-safe.
class SystemMemory {
 public:
  struct Capacity {
    size_t free = 0;
    size_t total = 0;
  };

  virtual ~SystemMemory() = default;

  // The alignment of every allocation, and so the smallest block. A power of two.
  virtual size_t alignment() const = 0;
  // Null if there is no room.
  virtual std::byte* allocate(size_t bytes) = 0;
  virtual void free(std::span<std::byte> memory) noexcept = 0;
  virtual Capacity capacity() const = 0;
  // Returns once the memory is filled.
  virtual void fill(std::span<std::byte> memory, std::byte value) = 0;

  // The pool reports each block that it lends and takes back, so that a checking device can tell
  // whether queued work still uses it.
  virtual void lent(std::span<std::byte> /*block*/) {}
  virtual void returned(std::span<std::byte> /*block*/) noexcept {}
};

// Thread-safe. It must outlive its streams and events, and any allocator that uses it.
class Device {
 public:
  virtual ~Device() = default;

  // As --device spells it: "cpu", "cuda:1".
  virtual std::string name() const = 0;

  // Where its kernels' operands live, and the memory there.
  virtual Place place() const = 0;
  virtual SystemMemory& memory() = 0;
  // The memory behind Place::pinned().
  virtual SystemMemory& pinned_memory() = 0;

  // `track` names the stream in traces and errors.
  virtual std::unique_ptr<Stream> make_stream(std::string_view track) = 0;

  // Where the host puts what this device is to read: pinned memory, unless it reads the host's.
  Place staging_place() const { return place().host_can_access() ? place() : Place::pinned(); }
};

// For clean-up that cannot throw. A device that has failed is running nothing more, so what its
// work used may go.
template <class CleanUp>
void ignoring_device_errors(const CleanUp& clean_up) {
  try {
    clean_up();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace spate
