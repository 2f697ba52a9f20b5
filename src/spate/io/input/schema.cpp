#include "spate/io/input/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "spate/base/text.h"
#include "spate/io/input/records.h"

namespace spate {

using Kind = SchemaColumn::Kind;

namespace {

const Target* target_in(const Schema& schema, const SchemaColumn& column) {
  const auto found = std::ranges::find(schema.targets, column.name, &Target::name);
  return column.kind == Kind::kLabel && found != schema.targets.end() ? &*found : nullptr;
}

std::string kind_text(const Schema& schema, const SchemaColumn& column) {
  if (schema.events) {
    if (column.kind == Kind::kGroup) return "user";
    if (column.name == schema.events->item) return "item";
    if (column.name == schema.events->time) return "time";
  }
  if (schema.ranks() && column.kind == Kind::kLabel) return "grade";
  if (const Target* target = target_in(schema, column);
      target != nullptr && target->is_regression())
    return "regression target";
  if (column.is_dropped()) return "dropped";
  if (column.kind == Kind::kVector) return fmt::format("vector of {}", column.scales.size());
  if (column.is_text()) return "words";
  if (column.may_be_id) return "integer and ID";
  if (column.scales.size() > 1) return fmt::format("{} numbers", column.scales.size());
  if (column.kind != Kind::kId) return std::string(format_as(column.kind));
  return column.is_list() ? "list of IDs" : "ID";
}

std::string sample_text(const Schema& schema, const SchemaColumn& column) {
  if (const Target* target = target_in(schema, column)) {
    if (target->is_regression())
      return fmt::format("mean {:.4g}, deviation {:.4g}", target->mean, target->deviation);
    return fmt::format("{:.1f}% positive ({})", 100 * target->mean,
                       input::quote_some(schema.positive));
  }
  if (!column.is_feature() && column.kind != Kind::kGroup) return "";
  std::string text = format_count(column.distinct) + " distinct";
  if (column.kind == Kind::kId && column.is_list()) {
    text += fmt::format(", {:.1f} a row, pooled by {}", column.mean_length,
                        column.sum ? "sum" : "mean");
  }
  if (!column.shares.empty() && column.shares != column.name)
    text += ", the same IDs as " + quote(column.shares);
  if (column.missing_share > 0) text += fmt::format(", {:.1f}% empty", 100 * column.missing_share);
  if (column.join) text += ", joined by " + quote(schema.joins[*column.join].key);
  if (schema.events && column.is_feature() && column.name != schema.events->item)
    text += column.of_item ? ", in the item's tower" : ", in the user's tower";
  return text;
}

// Quoted only if it holds something that a terminal would act on.
std::string printable(const std::string& name) {
  const std::string quoted = quote(name);
  return quoted.size() == name.size() + 2 ? name : quoted;
}

}  // namespace

std::string_view format_as(SchemaColumn::Kind kind) {
  constexpr std::array<std::string_view, 10> kNames = {"ignored",   "label",  "weight",  "group",
                                                       "id",        "number", "integer", "date",
                                                       "timestamp", "vector"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view format_as(SchemaColumn::Presence presence) {
  constexpr std::array<std::string_view, 3> kNames = {"required", "optional", "dropped"};
  return kNames[static_cast<size_t>(presence)];
}

std::string_view format_as(Spelling spelling) {
  constexpr std::array<std::string_view, 10> kNames = {
      "literal", "text", "number", "epoch", "words", "true/false", "yes/no", "1/0", "t/f", "y/n"};
  return kNames[static_cast<size_t>(spelling)];
}

std::vector<KeySpace> Schema::spaces(const SchemaColumn& column) const {
  const std::string& name = column.name;
  if (column.kind == Kind::kId)
    return {{column.shares.empty() ? name : column.shares, column.per_row, column.is_list()}};
  if (column.kind == Kind::kDate) return {{name + ":weekday"}};
  if (column.kind == Kind::kTimestamp) return {{name + ":weekday"}, {name + ":hour"}};
  if (column.may_be_id) return {{name, column.per_row}};
  if (!embed_numbers || column.kind == Kind::kVector) return {};
  if (column.kind == Kind::kInteger) return {{name + ":bucket"}, {name, column.per_row}};
  if (column.scales.size() == 1) return {{name + ":bucket"}};
  std::vector<KeySpace> buckets(column.scales.size());
  for (size_t i = 0; i < buckets.size(); ++i)
    buckets[i].name = fmt::format("{}[{}]:bucket", name, i);
  return buckets;
}

std::vector<KeySpace> Schema::spaces() const {
  std::vector<KeySpace> all;
  for (const SchemaColumn& column : columns) {
    std::ranges::move(spaces(column), std::back_inserter(all));
  }
  return all;
}

std::vector<std::pair<int64_t, int64_t>> Schema::histories() const {
  const std::vector<KeySpace> all = spaces();
  std::vector<std::pair<int64_t, int64_t>> found;
  for (int64_t list = 0; list < std::ssize(all); ++list) {
    if (!all[list].is_list) continue;
    const auto single = std::ranges::find_if(
        all, [&](const KeySpace& other) { return !other.is_list && other.name == all[list].name; });
    if (single != all.end()) found.emplace_back(list, single - all.begin());
  }
  return found;
}

std::vector<std::pair<int64_t, int64_t>> Schema::vectors() const {
  std::vector<std::pair<int64_t, int64_t>> found;
  for (int64_t first = 0; const SchemaColumn& column : columns) {
    if (column.kind == Kind::kVector) found.emplace_back(first, std::ssize(column.scales));
    first += std::ssize(column.scales);
  }
  return found;
}

std::vector<std::string> Schema::target_names(bool regression) const {
  std::vector<std::string> found;
  for (const Target& target : targets) {
    if (target.is_regression() == regression) found.push_back(target.name);
  }
  return found;
}

int64_t Schema::fields() const { return std::ssize(spaces()); }

int64_t Schema::numbers() const {
  int64_t count = 0;
  for (const SchemaColumn& column : columns) count += std::ssize(column.scales);
  return count;
}

int64_t Schema::width() const {
  const auto has_no_scale = [](const SchemaColumn& column) { return column.scales.empty(); };
  return numbers() + std::ranges::count_if(columns, has_no_scale);
}

const SchemaColumn* Schema::find(SchemaColumn::Kind kind) const {
  const auto found = std::ranges::find(columns, kind, &SchemaColumn::kind);
  return found == columns.end() ? nullptr : &*found;
}

const SchemaColumn* Schema::find(std::string_view name) const {
  auto found = std::ranges::find(columns, name, &SchemaColumn::name);
  if (found == columns.end()) {
    found = std::ranges::find(columns, input::fold(name),
                              [](const SchemaColumn& column) { return input::fold(column.name); });
  }
  return found == columns.end() ? nullptr : &*found;
}

bool Schema::has_feature(std::string_view name) const {
  const SchemaColumn* column = find(name);
  return column != nullptr && !column->join &&
         (column->is_feature() || std::ranges::contains(joins, column->name, &Join::key));
}

std::vector<std::string> Schema::names() const {
  std::vector<std::string> all(columns.size());
  std::ranges::transform(columns, all.begin(), &SchemaColumn::name);
  return all;
}

bool Schema::is_literal() const {
  return std::ranges::contains(columns, Spelling::kLiteral, &SchemaColumn::spelling);
}

std::string Schema::describe() const {
  std::vector<std::array<std::string, 3>> lines = {
      {"column", "read as", fmt::format("in a sample of {} rows", format_count(sampled_rows))}};
  for (const SchemaColumn& column : columns) {
    lines.push_back({printable(column.name), kind_text(*this, column), sample_text(*this, column)});
  }
  std::array<size_t, 2> widths = {};
  for (const auto& line : lines) {
    widths = {std::max(widths[0], line[0].size()), std::max(widths[1], line[1].size())};
  }
  std::string table;
  for (const auto& [name, kind, sample] : lines) {
    table += fmt::format("{:{}}  {:{}}  {}", name, widths[0], kind, widths[1], sample);
    table.erase(table.find_last_not_of(' ') + 1) += '\n';
  }
  for (const Join& join : joins)
    table +=
        fmt::format("The side table of {} has {}\n", quote(join.key), counted(join.rows, "row"));
  if (events && events->items > 0)
    table += fmt::format("The catalogue has {}\n", counted(events->items, "item"));
  return table;
}

}  // namespace spate
