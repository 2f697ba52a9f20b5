#include "spate/io/input/infer/events.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>

#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {
namespace {

// For each good row of the sample, a hash of its whole cell.
using CellHashes = std::vector<uint64_t>;

CellHashes hashes_of_cells(Sample sample, const std::string& column) {
  CellHashes hashes;
  Cells cells;
  for (const auto& records : sample) {
    records->read_named(column, "that the first file has", cells);
    for (int64_t row = 0; row < records->rows; ++row) {
      if (records->faults.has(row)) continue;
      uint64_t& hash = hashes.emplace_back();
      for (const std::string_view value : cells.of(row)) hash = key_of(id_text(value), hash);
    }
  }
  return hashes;
}

// How far the rows of one item agree in `values`, beyond chance: Cohen's kappa, from 0 to 1. Each
// row is compared with the item's last, if that was another user's.
double agreement_by_item(const CellHashes& values, const CellHashes& items,
                         const CellHashes& users) {
  std::unordered_map<uint64_t, size_t> last;
  std::unordered_map<uint64_t, double> counts;
  double pairs = 0;
  double agreeing = 0;
  for (size_t row = 0; row < items.size(); ++row) {
    ++counts[values[row]];
    const size_t before = std::exchange(last.try_emplace(items[row], row).first->second, row);
    if (users[before] == users[row]) continue;
    ++pairs;
    agreeing += values[before] == values[row] ? 1 : 0;
  }
  if (pairs == 0 || counts.size() < 2) return 0;
  double chance = 0;
  for (const double count : counts | std::views::values)
    chance += std::pow(count / static_cast<double>(items.size()), 2);
  return (agreeing / pairs - chance) / (1 - chance);
}

double count_of_distinct(CellHashes hashes) {
  std::ranges::sort(hashes);
  return static_cast<double>(hashes.size() - std::ranges::unique(hashes).size());
}

// Whether nearly each of many values is of one user, so that a model could only learn it by heart.
bool names_users_or_visits(const CellHashes& values, const CellHashes& users) {
  constexpr double kFewestValues = 100;
  const double distinct = count_of_distinct(values);
  const double pairs =
      count_of_distinct(std::views::zip_transform(
                            [](uint64_t a, uint64_t b) { return hash_of(a, b); }, values, users) |
                        std::ranges::to<CellHashes>());
  return distinct >= kFewestValues && distinct >= 0.9 * pairs;
}

SchemaColumn& event_column(Schema& schema, const std::string& name, std::string_view flag) {
  SchemaColumn& column = schema.columns[schema.find(name) - schema.columns.data()];
  if (column.is_list()) {
    throw InputError("column {} holds lists, but {} takes one value a row. Give each event a row",
                     quote(column.name), flag);
  }
  if (flag != "--time" && (column.name == "rank" || column.name == "score")) {
    throw InputError("lists have a column {} of their own, so that of {} needs another name",
                     quote(column.name), flag);
  }
  column.per_row = false;
  return column;
}

}  // namespace

void refuse_labelled_events(Sample sample, const std::string& column) {
  Cells cells;
  for (const auto& records : sample) {
    records->read_named(column, "that the first file has", cells);
    for (const std::string_view value : cells.values) {
      const std::optional<Boolean> said = parse_boolean(id_text(value));
      if (said ? said->value : id_text(value) != "-1") continue;
      throw InputError(
          "{}: column {} looks like a label, and says no in some rows, but with --user every row "
          "is an item that was taken. Keep only those rows, or name the column in --ignore",
          records->header->file_name(), quote(column));
    }
  }
}

void settle_events(const Inference& inference, Schema& schema) {
  const Sample sample = inference.sample;
  const InputOptions& options = inference.options;
  const Notify& notify = inference.notify;
  using enum SchemaColumn::Kind;
  constexpr double kGoesWith = 0.8;  // a price may change now and then
  SchemaColumn& item = event_column(schema, options.item, "--item");
  SchemaColumn& user = event_column(schema, options.user, "--user");
  user.kind = kGroup;
  schema.events = {.item = item.name};
  if (!options.time.empty()) {
    SchemaColumn& time = event_column(schema, options.time, "--time");
    schema.events->time = time.name;
    time = {.name = time.name};
  }

  const CellHashes users = hashes_of_cells(sample, user.name);
  const CellHashes items = hashes_of_cells(sample, item.name);
  const auto goes_with_item = [&](const std::string& name) {
    return name == item.name ||
           agreement_by_item(hashes_of_cells(sample, name), items, users) >= kGoesWith;
  };
  const auto names_visits = [&](const SchemaColumn& column) {
    const auto is_named = [&](const std::string& name) { return schema.find(name) == &column; };
    if ((column.kind != kId && column.kind != kInteger) || column.is_list() ||
        !column.shares.empty() || std::ranges::any_of(options.categorical, is_named) ||
        std::ranges::any_of(options.numeric, is_named))
      return false;
    if (!column.join) return names_users_or_visits(hashes_of_cells(sample, column.name), users);
    const SideFile& side = inference.sides[*column.join];
    return schema.joins[*column.join].key == user.name &&
           names_users_or_visits(hashes_of_cells(side.sample(), column.name),
                                 hashes_of_cells(side.sample(), side.flag().table_key));
  };
  for (SchemaColumn& column : schema.columns) {
    if (!column.is_feature()) continue;
    column.of_item = goes_with_item(column.join ? schema.joins[*column.join].key : column.name);
    if (column.of_item) continue;
    if (options.time.empty() && !column.join &&
        (column.kind == kDate || column.kind == kTimestamp)) {
      notify(fmt::format("to learn from the order of events, pass --time {}",
                         shell_word(column.name)));
    }
    if (!names_visits(column)) continue;
    if (column.kind == kInteger) {  // it may be a quantity, which needs no exact IDs
      column.kind = kNumber;
      column.may_be_id = column.per_row = false;
      continue;
    }
    notify(
        fmt::format("each value in column {} is of one user, as a session's is, so it is left out. "
                    "To read it, name it in --categorical",
                    quote(column.name)));
    column = {.name = column.name, .join = column.join};
  }
}

}  // namespace spate::input
