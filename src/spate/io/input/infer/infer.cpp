#include "spate/io/input/infer/infer.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/infer/column_sample.h"
#include "spate/io/input/infer/events.h"
#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/infer/leaks.h"
#include "spate/io/input/infer/moments.h"
#include "spate/io/input/infer/roles.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

using Kind = SchemaColumn::Kind;

// The first file's columns or, where rows name their own, all that the sample has. A struct is
// among them as its fields.
Header columns_of(Sample sample) {
  const Header& first = *sample.front()->header;
  Header all(first.file_name(), first.format(), first.style());
  for (const auto& records :
       sample.first(first.style() == Header::Style::kSparse ? sample.size() : 1)) {
    const Header& header = *records->header;
    for (size_t i = 0; i < header.names().size(); ++i) {
      if (header.hint(i) == Hint::kStruct) continue;
      if (&records == sample.data() || !all.find(header.names()[i]))
        all.add(header.names()[i], header.hint(i));
    }
  }
  return all;
}

std::vector<std::string> partition_keys(const Header& header) {
  std::vector<std::string> keys;
  for (size_t i = 0; i < header.names().size(); ++i) {
    if (header.hint(i) == Hint::kPartition || header.hint(i) == Hint::kFixedPartition)
      keys.push_back(header.names()[i]);
  }
  return keys;
}

// Any text passes for CSV, so a stray file may be the first. The message then has to name both.
void refuse_unrelated_files(Sample sample, const Header& first) {
  const std::vector<std::string> keys = partition_keys(first);
  for (const auto& records : sample) {
    const Header& header = *records->header;
    const auto is_shared = [&](const std::string& name) {
      return !std::ranges::contains(keys, name) && header.find(name);
    };
    if (header.file_name() == first.file_name() || header.style() == Header::Style::kSparse ||
        std::ranges::any_of(first.names(), is_shared))
      continue;
    throw InputError(
        "{} and {} have no column in common. If one is not data, move it, or choose the files with "
        "a pattern such as 'log/*.parquet'.{}",
        first.file_name(), header.file_name(), first.header_advice());
  }
}

// Adds the side tables' columns, and returns which table each of the header's comes from. One whose
// name is taken is KEY.NAME.
std::vector<std::optional<size_t>> add_side_columns(std::span<SideFile> sides, Header& header) {
  for (const SideFile& side : sides) header.require(side.flag().key, "for --join");
  std::vector<std::optional<size_t>> origins(header.names().size());
  for (size_t join = 0; join < sides.size(); ++join) {
    SideFile& side = sides[join];
    const std::string key = header.names()[*header.find(side.flag().key)];
    const Header own = columns_of(side.sample());
    const size_t own_key = own.require(side.flag().table_key, kJoinKeyRole);
    for (size_t i = 0; i < own.names().size(); ++i) {
      if (i == own_key) continue;
      const std::string& name = own.names()[i];
      const std::string given = header.find(name) ? fmt::format("{}.{}", key, name) : name;
      side.rename(name, given);
      header.add(given, own.hint(i));
      origins.emplace_back(join);
    }
  }
  return origins;
}

std::string choose_date_order(const std::vector<Finding>& findings, const std::string& file) {
  for (const Finding& finding : findings) {
    if (!finding.date_order.empty()) return finding.date_order;
  }
  const auto unsure = std::ranges::find_if(findings, &Finding::needs_date_order);
  if (unsure == findings.end()) return "";
  throw InputError(
      "{}: the dates in column {} could be read in two orders. Pass --date-order dmy, mdy or ymd",
      file, quote(unsure->column.name));
}

void require_readable(const std::vector<Finding>& findings, const std::string& file) {
  std::vector<UnreadableColumn> columns;
  for (const Finding& finding : findings) {
    if (!finding.unreadable.empty()) columns.push_back({finding.column.name, finding.unreadable});
  }
  if (!columns.empty()) refuse_columns(file, columns);
}

void spell_shared_ids_alike(Schema& schema) {
  for (SchemaColumn& column : schema.columns) {
    const auto differs = [&](const SchemaColumn& other) {
      return other.shares == column.shares && other.spelling != column.spelling;
    };
    if (!column.shares.empty() && !column.is_text() && std::ranges::any_of(schema.columns, differs))
      column.spelling = Spelling::kText;
  }
}

void mark_joined(Prior& prior, std::optional<size_t> join) {
  const Kind kind = prior.column.kind;
  prior.column.join = join;
  if (!join || (kind != Kind::kLabel && kind != Kind::kWeight && !prior.is_time)) return;
  throw InputError(
      "column {} is of a side table, which gives only features. The targets, the weight and the "
      "time have to be columns of the rows",
      quote(prior.column.name));
}

// The rows of a side table have no outcomes, and each has a key of its own.
std::vector<Finding> profile_columns(const Inference& inference, std::vector<Prior> priors,
                                     const Schema& schema, TargetOutcomes outcomes,
                                     TaskPool& pool) {
  const auto profile = [&](const Prior& prior) {
    const std::optional<size_t> join = prior.column.join;
    if (!prior.column.is_feature()) return Finding{prior.column};
    if (!join) return profile_column(inference.sample, prior, schema.decimal, outcomes);
    Finding finding = profile_column(inference.sides[*join].sample(), prior, schema.decimal, {});
    finding.column.per_row = false;
    return finding;
  };
  std::vector<Finding> findings(priors.size());
  parallel_for_in_order(pool, std::ssize(priors),
                        [&](int64_t i) { findings[i] = profile(priors[i]); });
  parallel_for_in_order(pool, std::ssize(priors), [&](int64_t i) {
    priors[i].is_id =
        findings[i].column.may_be_id && std::ranges::any_of(findings, [&](const Finding& other) {
          return other.column.kind == Kind::kId &&
                 are_among_ids(findings[i].integers, other.integers);
        });
  });
  parallel_for_in_order(pool, std::ssize(priors), [&](int64_t i) {
    if (priors[i].is_id) findings[i] = profile(priors[i]);
  });
  return findings;
}

Join join_of(const SideFile& side, const Schema& schema) {
  const SchemaColumn& key = *schema.find(side.flag().key);
  if (key.is_list() && !key.is_text()) {
    throw InputError("column {} holds lists, and --join takes a column of one key a row",
                     quote(key.name));
  }
  const ColumnSample keys(side.sample(), {.name = side.flag().table_key}, schema.decimal);
  return {key.name, keys.spelling()};
}

void notice_possible_ids(const Schema& schema, const Notify& notify) {
  std::vector<std::string> names;
  for (const SchemaColumn& column : schema.columns) {
    if (column.may_be_id) names.push_back(column.name);
  }
  if (names.empty()) return;
  notify(fmt::format(
      "the integers in {} may be IDs, so they keep their exact IDs under --numbers plain. Name any "
      "that are quantities in --numeric",
      quote_some(names)));
}

// The mark that the files show, unless they disagree.
std::string shown_decimal(Sample sample) {
  const auto shown = [&](DecimalMark mark) {
    return std::ranges::contains(sample, mark,
                                 [](const auto& records) { return records->decimal; });
  };
  if (shown(DecimalMark::kPoint) == shown(DecimalMark::kComma)) return "";
  return shown(DecimalMark::kPoint) ? "point" : "comma";
}

// Makes the named column a target or the weight, in place of `holder`. A new name stands for the
// column that was.
void move_role(Schema& schema, Kind role, std::vector<SchemaColumn>::iterator holder,
               const std::string& name) {
  if (name.empty()) return;
  const SchemaColumn* named = schema.find(name);
  if (named == nullptr && holder == schema.columns.end()) {
    schema.columns.push_back({.name = name, .kind = role});
  } else if (named == nullptr) {
    holder->name = name;
  } else if ((holder != schema.columns.end() && named == &*holder) ||
             named->kind == Kind::kIgnored) {
    if (holder != schema.columns.end()) holder->kind = Kind::kIgnored;
    schema.columns[named - schema.columns.data()].kind = role;
  } else {
    throw InputError(
        "--{} names column {}, which the model reads as {}. Name another, or train a new model",
        role, quote(name), named->is_feature() ? "a feature" : fmt::format("its {}", named->kind));
  }
}

void check_width(const Schema& schema, const Header& header) {
  if (std::ranges::none_of(schema.columns, &SchemaColumn::is_feature)) {
    throw InputError(
        "{} has no column to learn from: its columns are {}. Check --ignore and "
        "--format",
        header.file_name(), quote_some(header.names()));
  }
  if (schema.width() > int64_t{kMaxColumns}) {
    throw InputError(
        "{}: its lists of numbers make {} columns, over the limit of {}. Leave some "
        "out with --ignore",
        header.file_name(), format_count(schema.width()), format_count(kMaxColumns));
  }
}

}  // namespace

std::vector<std::vector<bool>> outcomes_by_target(Sample sample, const Schema& schema,
                                                  const InputOptions& options) {
  const Labels labels(schema, options);
  std::vector<std::vector<bool>> all;
  for (const Target& target : schema.targets) {
    std::vector<bool>& rows = all.emplace_back();
    for (const std::vector<bool>& chunk : outcomes_of(sample, target, labels, schema.decimal))
      rows.insert(rows.end(), chunk.begin(), chunk.end());
  }
  return all;
}

void settle_column(SchemaColumn& column, const Schema& schema, const InputOptions& options) {
  column.sum = column.kind == Kind::kId &&
               (options.pooling.empty() ? column.weighted : options.pooling == "sum");
  column.may_be_id = column.may_be_id && !schema.embed_numbers;
  column.per_row = column.per_row && column.shares.empty() && !schema.spaces(column).empty();
}

Schema infer_schema(const Inference& inference, TaskPool& pool) {
  const auto& [sample, whole, needs_label, options, notify, sides] = inference;
  const Header own = columns_of(sample);
  refuse_unrelated_files(sample, own);
  Header header = own;
  const std::vector<std::optional<size_t>> origins = add_side_columns(sides, header);
  const Roles roles(header, sample, options);
  std::vector<Prior> priors = roles.priors();
  for (size_t i = 0; i < priors.size(); ++i) mark_joined(priors[i], origins[i]);
  Schema schema{.embed_numbers = options.numbers != "plain",
                .format = header.format(),
                .no_header = options.no_header,
                .partitions = partition_keys(own),
                .delimiter = sample.front()->delimiter,
                .decimal = options.decimal.empty() ? shown_decimal(sample) : options.decimal,
                .targets = roles.targets()};
  for (const Prior& prior : priors) schema.columns.push_back(prior.column);
  for (const auto& records : sample) schema.sampled_rows += records->rows - records->faults.count();

  for (const std::string& name : {options.user, options.item, options.group}) {
    if (!name.empty()) own.require(name, "among the rows' own");
  }
  if (schema.targets.empty() && needs_label && options.user.empty()) {
    throw InputError(
        "{}: the label is not known. Name its column with --label: the columns are {}. To "
        "recommend from events that have none, pass --user and --item.{}",
        header.file_name(), quote_some(header.names()), header.header_advice());
  }
  try {
    infer_targets(sample, whole, options, notify, schema);
  } catch (const InputError& error) {
    if (needs_label || !options.label.empty() || !options.regress.empty()) throw;
    notify(error.what());
  }

  const std::vector<Finding> findings = profile_columns(
      inference, std::move(priors), schema, outcomes_by_target(sample, schema, options), pool);
  require_readable(findings, header.file_name());
  schema.date_order = options.date_order.empty() ? choose_date_order(findings, header.file_name())
                                                 : options.date_order;
  for (size_t i = 0; i < findings.size(); ++i) {
    SchemaColumn& column = schema.columns[i] = findings[i].column;
    settle_column(column, schema, options);
    const bool only_orders = !options.user.empty() && fold(column.name) == fold(options.time);
    for (const std::string& notice : findings[i].notices) {
      if (!notice.empty() && !only_orders) notify(notice);
    }
    if (i == roles.group()) {
      column = {.name = column.name,
                .kind = Kind::kGroup,
                .spelling = column.spelling,
                .distinct = column.distinct};
    }
    if (!column.per_row || !options.user.empty()) continue;
    notify(fmt::format(
        "column {} has a value of its own in nearly every row, so an ID from it must be seen twice "
        "to be learnt. If it only names the row, leave it out with --ignore",
        quote(column.name)));
  }
  notice_possible_ids(schema, notify);
  for (const SideFile& side : sides) schema.joins.push_back(join_of(side, schema));
  spell_shared_ids_alike(schema);
  if (!options.user.empty()) settle_events(inference, schema);
  check_width(schema, header);
  if (!schema.events) notice_leaks(sample, schema, options, notify, pool);
  schema.mean_weight = mean_weight(sample, schema);
  return schema;
}

Schema amend_schema(Schema schema, const InputOptions& options) {
  if (schema.events && !options.time.empty() && fold(options.time) != fold(schema.events->time)) {
    throw InputError("the model was not trained with --time {}. Leave it out, or train a new model",
                     shell_word(options.time));
  }
  const std::vector<Target> named = targets_as_named(schema, options);
  for (auto&& [target, now] : std::views::zip(schema.targets, named)) {
    move_role(schema, Kind::kLabel,
              std::ranges::find(schema.columns, target.name, &SchemaColumn::name), now.name);
    target.name = schema.find(now.name)->name;
  }
  move_role(schema, Kind::kWeight,
            std::ranges::find(schema.columns, Kind::kWeight, &SchemaColumn::kind), options.weight);
  const Labels labels(schema, options);
  schema.positive = labels.positive();
  schema.negative = labels.negative();
  apply_list_flags(options.list, schema);
  if (!options.decimal.empty()) schema.decimal = options.decimal;
  if (!options.date_order.empty()) schema.date_order = options.date_order;
  return schema;
}

double mean_weight(Sample sample, const Schema& schema) {
  const SchemaColumn* column = schema.find(Kind::kWeight);
  if (column == nullptr) return 1;
  std::vector<double> weights;
  Cells cells;
  for (const auto& records : sample) {
    records->read_named(column->name, "for --weight", cells);
    for (int64_t row = 0; row < records->rows; ++row) {
      const Number weight = parse_quantity(cells.single(row), records->decimal_or(schema.decimal));
      if (!records->faults.has(row) && is_weight(weight)) weights.push_back(weight.value);
    }
  }
  const double mean = robust_moments(std::move(weights)).mean;
  return std::isnormal(mean) ? mean : 1;
}

}  // namespace spate::input
