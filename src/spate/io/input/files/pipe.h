// A pipe, or standard input. It waits in polls, never in read(), so that a stop request is seen.

#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "spate/io/input/files/file.h"

namespace spate::input {

class Pipe {
 public:
  explicit Pipe(const File& file);
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  // How much it filled, which is 0 at the end; or nothing, if no byte came in that time.
  std::optional<size_t> read_within(std::chrono::milliseconds time, std::span<char> out);

 private:
  [[noreturn]] void fail() const;

  std::string name_;
  int descriptor_;
};

}  // namespace spate::input
