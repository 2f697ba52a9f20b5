// Values laid end to end as bytes, for records that wait on disk.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "spate/base/error.h"

namespace spate::input {

using Packed = std::span<const std::byte>;

inline std::string_view text_in(Packed bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class Packer {
 public:
  template <class... Values>
  Packer& put(const Values&... values) {
    (append(std::as_bytes(std::span(&values, 1))), ...);
    return *this;
  }
  // With their size in front.
  Packer& put_run(const std::ranges::contiguous_range auto& values) {
    const Packed run = std::as_bytes(std::span(values));
    return put(static_cast<uint32_t>(run.size())).append(run);
  }
  Packer& append(Packed run) {
    bytes_.insert(bytes_.end(), run.begin(), run.end());
    return *this;
  }

  Packer& clear() {
    bytes_.clear();
    return *this;
  }
  Packed bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

// It throws InputError rather than read past the end.
class Unpacker {
 public:
  explicit Unpacker(Packed bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  Packed rest() const { return rest_; }

  template <class T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  Packed get_run() { return take(get<uint32_t>()); }
  // Appends a run's values.
  template <class T>
  void get_run(std::vector<T>& values) {
    for (Unpacker run(get_run()); !run.done();) values.push_back(run.get<T>());
  }

 private:
  Packed take(size_t size) {
    if (size > rest_.size()) throw InputError("a stored record is cut short.");
    const Packed taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  Packed rest_;
};

}  // namespace spate::input
