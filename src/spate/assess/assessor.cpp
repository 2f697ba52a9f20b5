#include "spate/assess/assessor.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "spate/io/input/encode/keys.h"
#include "spate/io/input/groups/row_scan.h"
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
      slicers_(by_.size(), Slicer(targets_)) {
  if (schema.ranks()) ranked_within_ = *schema.find(SchemaColumn::Kind::kGroup);
}

std::vector<std::string> Assessor::keep() const {
  std::vector<std::string> names = by_;
  if (!group_.empty()) names.push_back(group_);
  if (ranked_within_) names.push_back(ranked_within_->name);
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
  if (ranked_within_) {
    const uint64_t missing = input::key_in(*ranked_within_, "");
    for (size_t row = 0; const std::string_view group : passthrough_values(origin, column++)) {
      const GradedRow graded = {outcomes.logits[row],
                                static_cast<float>(targets_.front().value(outcomes.labels[row]))};
      if (const uint64_t key = input::key_in(*ranked_within_, group); key != missing)
        ranked_.add({key}, std::as_bytes(std::span(&graded, 1)));
      ++row;
    }
  }
  for (size_t i = 0; column < origin.passthrough->num_columns(); ++i) {
    coverage_meter_.add_missing(
        i, std::ranges::count_if(passthrough_values(origin, column++), input::is_missing));
  }
}

const Metrics& Assessor::metrics() {
  std::vector<GradedRow> rows;
  const auto end_group = [&] {
    if (!rows.empty()) metrics_.add_group(rows);
    rows.clear();
  };
  uint64_t group = 0;
  ranked_.drain([&](const input::SortKey& key, input::Packed row) {
    if (std::exchange(group, key.group) != key.group) end_group();
    rows.push_back(input::Unpacker(row).get<GradedRow>());
  });
  end_group();
  return metrics_;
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
