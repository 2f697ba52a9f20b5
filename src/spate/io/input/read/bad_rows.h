// Counts the rows that cannot be read, and stops the job when there are too many.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <bitset>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "spate/base/text.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/records.h"

namespace spate::input {

// Thread-safe.
class BadRows {
 public:
  BadRows(int64_t allowed, Notify notify) : allowed_(allowed), notify_(std::move(notify)) {}

  // Takes the faults of a chunk, which may have been seen before. `where` is the first of them.
  void add(int64_t chunk, const Faults& faults, const std::string& where);
  int64_t count() const;
  // For when the chunks are numbered anew.
  void forget();

  // What it knows, for another rank or a resumed run to merge. A row counts once however it comes.
  nlohmann::json save() const;
  void merge(const nlohmann::json& saved);

 private:
  bool has(int64_t chunk, int64_t row) const;
  void mark(int64_t chunk, int64_t row);
  // An example says where a row is, and what is wrong with it.
  void check_limit(const std::string& example) const;
  void show(const std::string& example);

  const int64_t allowed_;
  const Notify notify_;
  mutable std::mutex mutex_;
  std::map<int64_t, std::bitset<kChunkRows>> rows_;  // by chunk
  std::set<std::string> examples_;                   // those that the user has been shown
  int64_t count_ = 0;
};

}  // namespace spate::input
