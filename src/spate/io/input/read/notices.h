// What the user is told about input that can be read, but may not be what was meant.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "spate/comm/communicator.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/read/bad_rows.h"
#include "spate/io/input/source.h"

namespace spate::input {

// Files are opened and chunks parsed many times, on any thread. The user hears each thing once.
class Notices {
 public:
  explicit Notices(Notify notify) : notify_(std::move(notify)) {}

  void say(std::string_view notice) {
    const std::scoped_lock lock(mutex_);
    if (notify_ && said_.emplace(notice).second) notify_(notice);
  }
  std::set<std::string> said() const {
    const std::scoped_lock lock(mutex_);
    return said_;
  }

 private:
  Notify notify_;
  mutable std::mutex mutex_;
  std::set<std::string> said_;
};

// As in Dataset.
nlohmann::json share_findings(BadRows& bad_rows, Notices& notices, Communicator& ranks);

using Inspect = std::function<void(const Header&)>;

Inspect notice_missing_weight(const Schema& schema, const Reading& reading);
// That, and columns that the schema lacks.
Inspect notice_changed_columns(const Schema& schema, const Reading& reading);

// A pipe is shuffled a window at a time, so a model would end on the targets that come last.
void notice_sorted_pipe(Sample start, const Schema& schema, const Reading& reading);

// What a notice calls a target that the input is sorted by.
std::string sort_key_name(const Target& target);

}  // namespace spate::input
