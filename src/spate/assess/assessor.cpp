#include "spate/assess/assessor.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/values.h"

namespace spate {
namespace {

// A kept column's value in each row that was not skipped, spelt as an ID is.
std::vector<std::string_view> passthrough_values(const Origin& origin, int column) {
  const auto& texts =
      dynamic_cast<const arrow::StringArray&>(*origin.passthrough->columns().at(column));
  std::vector<std::string_view> values;
  for (int64_t row = 0; row < texts.length(); ++row) {
    if (!origin.skipped[row]) values.push_back(input::id_text(texts.GetView(row)));
  }
  return values;
}

Outcomes one_row(const Outcomes& all, size_t row) {
  const size_t width = all.targets.size();
  return {all.targets, all.logits.subspan(row * width, width),
          all.labels.subspan(row * width, width),
          all.weights.empty() ? all.weights : all.weights.subspan(row, 1)};
}

void add_to_group(std::string_view group, const Outcomes& row, std::span<GroupedAuc> grouped) {
  if (group.empty()) return;
  for (size_t i = 0; i < grouped.size(); ++i) {
    if (row.targets[i].is_regression()) continue;
    grouped[i].add(input::key_of(group, 0), row.targets[i].score(row.logits[i]), row.labels[i] > 0,
                   row.weights.empty() ? 1 : row.weights.front());
  }
}

}  // namespace

Assessor::Assessor(const Schema& schema, std::string group, std::vector<std::string> by)
    : targets_(schema.targets),
      group_(std::move(group)),
      by_(std::move(by)),
      coverage_meter_(schema),
      grouped_(group_.empty() ? 0 : targets_.size()),
      slicers_(by_.size(), Slicer(targets_)) {}

std::vector<std::string> Assessor::keep() const {
  std::vector<std::string> names = by_;
  if (!group_.empty()) names.push_back(group_);
  std::ranges::move(coverage_meter_.columns_without_keys(), std::back_inserter(names));
  return names;
}

void Assessor::add(const Batch& batch, std::span<const float> table_rows,
                   const Outcomes& outcomes) {
  metrics_.add(outcomes);
  coverage_meter_.add(batch, table_rows);
  const Origin& origin = batch.origin;
  if (!origin.passthrough) return;

  int column = 0;  // in the order of keep()
  for (Slicer& slicer : slicers_) {
    for (size_t row = 0; const std::string_view value : passthrough_values(origin, column++)) {
      slicer.add(value, one_row(outcomes, row++));
    }
  }
  if (!group_.empty()) {
    for (size_t row = 0; const std::string_view group : passthrough_values(origin, column++)) {
      add_to_group(group, one_row(outcomes, row++), grouped_);
    }
  }
  for (size_t i = 0; column < origin.passthrough->num_columns(); ++i) {
    coverage_meter_.add_missing(
        i, std::ranges::count_if(passthrough_values(origin, column++), input::is_missing));
  }
}

Assessment Assessor::finish(const Metrics& all) && {
  Assessment found = {.quality = all.quality().name_after(targets_)};
  for (GroupedAuc& grouped : grouped_) found.grouped.push_back(std::move(grouped).finish());
  for (auto&& [column, slicer] : std::views::zip(by_, slicers_)) {
    found.slicings.push_back({column, std::move(slicer).finish()});
  }
  return found;
}

}  // namespace spate
