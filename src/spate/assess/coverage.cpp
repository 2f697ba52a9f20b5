#include "spate/assess/coverage.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace spate {
namespace {

// A key without a row reads as zeros, and a row that has learnt anything never does.
std::vector<char> which_are_unseen(std::span<const float> table_rows, size_t keys) {
  std::vector<char> unseen(keys);
  for (size_t key = 0; key < keys; ++key) {
    const size_t width = table_rows.size() / keys;
    unseen[key] = std::ranges::all_of(table_rows.subspan(key * width, width),
                                      [](float weight) { return weight == 0; });
  }
  return unseen;
}

int64_t rows_of_zeros(const Batch& batch, Feature::Run run) {
  const auto numbers = batch.inputs.numbers.host<const float>();
  const int64_t width = batch.inputs.numbers.columns();
  int64_t rows = 0;
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto own = numbers.subspan(row * width + run.first, run.end - run.first);
    rows += std::ranges::all_of(own, [](float number) { return number == 0; }) ? 1 : 0;
  }
  return rows;
}

}  // namespace

CoverageMeter::CoverageMeter(const Schema& schema)
    : features_(features_of(schema)), fields_(schema.fields()), counts_(features_.size()) {
  for (size_t i = 0; i < features_.size(); ++i) {
    if (!features_[i].missing_key && !features_[i].missing_if_zero) without_keys_.push_back(i);
  }
}

void CoverageMeter::add(const Batch& batch, std::span<const float> table_rows) {
  const auto keys = batch.keys.keys.host<const uint64_t>();
  const auto positions = batch.inputs.ids.index.values.host<const int32_t>();
  const auto offsets = batch.inputs.ids.index.offsets.host<const int32_t>();
  const auto start_of = [&](int64_t cell) { return offsets.empty() ? cell : offsets[cell]; };
  const std::vector<char> unseen = which_are_unseen(table_rows, keys.size());
  std::vector<const Feature*> last_met_in(keys.size());

  rows_ += batch.rows;
  for (auto&& [feature, counts] : std::views::zip(features_, counts_)) {
    if (feature.missing_if_zero) counts.missing += rows_of_zeros(batch, feature.numbers);
    for (int64_t row = 0; feature.missing_key && row < batch.rows; ++row) {
      const int64_t cell = row * fields_ + feature.fields.end - 1;
      for (int64_t entry = start_of(cell); entry < start_of(cell + 1); ++entry) {
        if (keys[positions[entry]] == *feature.missing_key) {
          ++counts.missing;
        } else {
          ++counts.ids;
          counts.unseen += unseen[positions[entry]];
          counts.distinct +=
              std::exchange(last_met_in[positions[entry]], &feature) != &feature ? 1 : 0;
        }
      }
    }
  }
}

std::vector<std::string> CoverageMeter::columns_without_keys() const {
  std::vector<std::string> names(without_keys_.size());
  std::ranges::transform(without_keys_, names.begin(), [&](size_t i) { return features_[i].name; });
  return names;
}

void CoverageMeter::add_missing(size_t column_without_keys, int64_t rows) {
  counts_[without_keys_.at(column_without_keys)].missing += rows;
}

Coverage CoverageMeter::coverage(Communicator& ranks) const {
  std::vector<Counts> all(counts_.size());
  ranks.for_each<Counts>(counts_, [&](int /*rank*/, std::span<const Counts> theirs) {
    for (auto&& [sum, one] : std::views::zip(all, theirs)) {
      sum = {sum.missing + one.missing, sum.ids + one.ids, sum.unseen + one.unseen};
    }
  });
  const int64_t rows = ranks.sum(rows_);
  const auto share = [](int64_t some, int64_t of) {
    return static_cast<double>(some) / static_cast<double>(of);
  };
  Coverage coverage;
  for (const auto& [feature, counts] : std::views::zip(features_, all)) {
    if (rows > 0) coverage.missing[feature.name] = share(counts.missing, rows);
    if (feature.has_ids && counts.ids > 0)
      coverage.unseen[feature.name] = share(counts.unseen, counts.ids);
  }
  return coverage;
}

}  // namespace spate
