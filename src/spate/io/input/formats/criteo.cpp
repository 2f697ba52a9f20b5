// The raw layout of Criteo's logs: no header; a label, 13 counts and 26 IDs in hex.

#include <fmt/format.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/formats/csv_sniffer.h"

namespace spate::input {
namespace {

constexpr size_t kCriteoCounts = 13;
constexpr size_t kCriteoIds = 26;
constexpr size_t kCriteoFeatures = kCriteoCounts + kCriteoIds;

bool has_criteo_width(size_t width) {
  return width == kCriteoFeatures || width == kCriteoFeatures + 1;
}

bool is_criteo_id(const std::string& value) {
  return value.empty() ||
         (value.size() == 8 && value.find_first_not_of("0123456789abcdef") == std::string::npos);
}

bool is_criteo_row(const CsvLayout::Row& row) {
  if (!has_criteo_width(row.values.size())) return false;
  const auto is_count = [](const std::string& value) {
    return parse_number(value, DecimalMark::kPoint).state != Number::State::kText;
  };
  const auto ids = row.values.end() - kCriteoIds;
  return std::all_of(row.values.begin(), ids, is_count) &&
         std::all_of(ids, row.values.end(), is_criteo_id);
}

// Under names of its own, the same rows are a CSV.
bool is_own_header(const CsvLayout::Row& row) {
  return row.values.size() >= kCriteoFeatures &&
         std::none_of(row.values.end() - kCriteoIds, row.values.end(), is_criteo_id);
}

// With --no-header the user has been promised c1, c2, ...
bool recognises_criteo(const Preview& preview) {
  if (preview.reading.options.no_header && preview.reading.trained.format != "criteo") return false;
  const CsvLayout head(preview, false);
  return !is_own_header(head.rows.front()) &&
         2 * std::ranges::count_if(head.rows, is_criteo_row) >= std::ssize(head.rows);
}

std::unique_ptr<Source> open_criteo(Preview& preview) {
  const CsvLayout head(preview, false);
  if (!has_criteo_width(head.width)) {
    throw InputError(
        "{}, line {}: the row has {} values, but Criteo's layout has a label, 13 counts and 26 "
        "IDs. Check --format",
        preview.file.name, head.rows.front().start.lines + 1, head.rows.front().values.size());
  }
  Header header(preview.file.name, "criteo", Header::Style::kFlat);
  if (head.width > kCriteoFeatures) header.add("label", Hint::kLabel);
  for (size_t i = 1; i <= kCriteoCounts; ++i) header.add(fmt::format("I{}", i), Hint::kCount);
  for (size_t i = 1; i <= kCriteoIds; ++i) header.add(fmt::format("C{}", i), Hint::kId);
  const bool has_header =
      std::ranges::equal(head.rows.front().values, header.names(), {}, fold, fold);
  return head.open(preview, std::move(header), has_header);
}

}  // namespace

extern const Format kCriteo = {"criteo", recognises_criteo, open_criteo};

}  // namespace spate::input
