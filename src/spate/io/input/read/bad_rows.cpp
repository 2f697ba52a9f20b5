#include "spate/io/input/read/bad_rows.h"

#include <nlohmann/json.hpp>

#include "spate/base/error.h"

namespace spate::input {

void BadRows::add(int64_t chunk, const Faults& faults, const std::string& where) {
  if (faults.count() == 0) return;
  const std::string example = fmt::format("{}: {}", where, faults.reason());
  if (allowed_ == 0) throw InputError("{}. To skip bad rows, pass --max-bad-rows", example);

  const std::scoped_lock lock(mutex_);
  const bool is_new = !has(chunk, faults.first());
  for (int64_t row = faults.first(); row < kChunkRows; ++row) {
    if (faults.has(row)) mark(chunk, row);
  }
  check_limit(example);
  if (is_new) show(example);
}

int64_t BadRows::count() const {
  const std::scoped_lock lock(mutex_);
  return count_;
}

void BadRows::forget() {
  const std::scoped_lock lock(mutex_);
  rows_.clear();
  count_ = 0;
}

nlohmann::json BadRows::save() const {
  const std::scoped_lock lock(mutex_);
  std::vector<int64_t> rows;
  for (const auto& [chunk, bad] : rows_) {
    for (int64_t row = 0; row < kChunkRows; ++row) {
      if (bad[row]) rows.push_back(chunk * kChunkRows + row);
    }
  }
  return {{"rows", rows}, {"examples", examples_}};
}

void BadRows::merge(const nlohmann::json& saved) {
  const std::scoped_lock lock(mutex_);
  for (const uint64_t row : saved.at("rows")) {
    mark(static_cast<int64_t>(row / kChunkRows), static_cast<int64_t>(row % kChunkRows));
  }
  for (const nlohmann::json& example : saved.at("examples")) {
    check_limit(example);
    show(example);
  }
}

bool BadRows::has(int64_t chunk, int64_t row) const {
  const auto found = rows_.find(chunk);
  return found != rows_.end() && found->second[row];
}

void BadRows::mark(int64_t chunk, int64_t row) {
  if (!has(chunk, row)) ++count_;
  rows_[chunk].set(row);
}

void BadRows::check_limit(const std::string& example) const {
  if (count_ <= allowed_) return;
  throw InputError("{}. There are more bad rows than the {} that --max-bad-rows allows", example,
                   format_count(allowed_));
}

void BadRows::show(const std::string& example) {
  constexpr size_t kMostExamples = 3;
  if (examples_.size() < kMostExamples && examples_.insert(example).second) {
    notify_("skipping " + example);
  }
}

}  // namespace spate::input
