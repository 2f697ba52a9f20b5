#include "spate/io/input/infer/changed_columns.h"

#include <algorithm>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/infer/infer.h"
#include "spate/io/input/infer/leaks.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

using Presence = SchemaColumn::Presence;

// A struct's name stands for its fields too.
bool is_named(std::string_view column, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [own = fold(column)](const std::string& name) {
    return own == fold(name) || own.starts_with(fold(name) + '.');
  });
}

Prior::Asked asked_of(std::string_view column, const InputOptions& options) {
  using enum Prior::Asked;
  if (is_named(column, options.numeric)) return kNumeric;
  if (is_named(column, options.categorical)) return kCategorical;
  return is_named(column, options.text) ? kText : kNothing;
}

[[noreturn]] void refuse_change(const SchemaColumn& column, std::string_view change) {
  throw InputError(
      "--init-from keeps how column {} is read, so {}. Leave that out, or train a new model",
      quote(column.name), change);
}

void require_same_kind(const SchemaColumn& column, const InputOptions& options) {
  using enum Prior::Asked;
  const Prior::Asked asked = asked_of(column.name, options);
  const bool is_id = column.kind == SchemaColumn::Kind::kId;
  if (asked == kNumeric && (is_id || column.kind == SchemaColumn::Kind::kVector))
    refuse_change(column, "--numeric cannot name it");
  if (asked == kCategorical && (!is_id || column.is_text()))
    refuse_change(column, "--categorical cannot name it");
  if (asked == kText && !column.is_text()) refuse_change(column, "--text cannot name it");
}

// Where rows name their own columns, a sample may just have missed one.
Presence presence_in(Sample sample, const SchemaColumn& column) {
  const auto lacking = std::ranges::count_if(sample, [&](const auto& records) {
    return records->header->style() != Header::Style::kSparse && !records->has(column.name);
  });
  if (lacking == std::ssize(sample)) return Presence::kDropped;
  return lacking == 0 && column.presence == Presence::kRequired ? Presence::kRequired
                                                                : Presence::kOptional;
}

void note_presence(SchemaColumn& column, Sample sample, const Schema& schema,
                   const InputOptions& options, const Notify& notify) {
  const bool ignored = is_named(column.name, options.ignore);
  if (column.join || std::ranges::contains(schema.joins, column.name, &Join::key)) {
    if (ignored) refuse_change(column, "--ignore cannot part it from its side table");
    return;
  }
  const Presence was =
      std::exchange(column.presence, ignored ? Presence::kDropped : presence_in(sample, column));
  if (column.presence == was) return;
  notify(fmt::format("column {} {}", quote(column.name),
                     column.is_dropped() ? "is gone, so the model learns to do without it"
                     : was == Presence::kDropped
                         ? "is back, so the model reads it again"
                         : "is not in every file, so it may now be left out"));
}

// Nothing if it should not be learnt unasked, or cannot be. Every chunk of the sample has it.
std::optional<SchemaColumn> infer_new_column(const std::string& name, Sample sample,
                                             const Schema& schema, const InputOptions& options,
                                             const Notify& notify, TaskPool& pool) {
  const Header& header = *sample.front()->header;
  Prior prior = {.column = {.name = name, .kind = SchemaColumn::Kind::kId},
                 .hint = header.hint(*header.find(name)),
                 .asked = asked_of(name, options),
                 .knows_decimal = !options.decimal.empty()};
  for (const std::string& text : options.list) {
    const ListFlag flag(text, header.names());
    if (fold(flag.column) != fold(name)) continue;
    prior.column.separator = flag.separator;
    prior.column.weight_separator = flag.weight_separator;
  }
  Finding found =
      profile_column(sample, prior, schema.decimal, outcomes_by_target(sample, schema, options));
  for (const std::string& notice : found.notices) {
    if (!notice.empty()) notify(notice);
  }
  if (!found.column.is_feature() || !found.unreadable.empty() || found.column.missing_share == 1 ||
      (found.needs_date_order && schema.date_order.empty()))
    return std::nullopt;
  settle_column(found.column, schema, options);
  if (prior.asked != Prior::Asked::kNothing) return found.column;

  Schema alone = schema;
  alone.columns = {found.column};
  bool leaks = false;
  notice_leaks(sample, alone, options, [&](std::string_view) { leaks = true; }, pool);
  if (!leaks && !found.column.per_row) return found.column;
  notify(fmt::format(
      "column {} is new, but {}. To learn from it all the same, name it in --categorical or "
      "--numeric",
      quote(name),
      leaks ? "it gives the label away" : "it has a value of its own in nearly every row"));
  return std::nullopt;
}

// A column that was left out is new again once a flag says how to read it.
bool is_recalled(const SchemaColumn& column, const Schema& schema, const InputOptions& options) {
  return column.kind == SchemaColumn::Kind::kIgnored && !column.join && !schema.no_header &&
         asked_of(column.name, options) != Prior::Asked::kNothing;
}

void require_named_columns(Sample sample, const Schema& schema, const InputOptions& options) {
  std::vector<std::string> all = schema.names();
  std::ranges::move(new_columns(sample, schema, options), std::back_inserter(all));
  for (const auto& [flag, names] : {std::pair("--ignore", &options.ignore),
                                    {"--numeric", &options.numeric},
                                    {"--categorical", &options.categorical},
                                    {"--text", &options.text}}) {
    for (const std::string& name : *names) {
      if (std::ranges::none_of(all,
                               [&](const std::string& column) { return is_named(column, {name}); }))
        sample.front()->header->require(name, fmt::format("for {}", flag));
    }
  }
}

}  // namespace

std::vector<std::string> new_columns(Sample sample, const Schema& schema,
                                     const InputOptions& options) {
  using enum Hint;
  std::vector<std::string> known;
  for (const SchemaColumn& column : schema.columns) {
    if (!is_recalled(column, schema, options)) known.push_back(column.name);
  }
  std::vector<std::string> found;
  ColumnFilter is_known = any_of_names(known);
  for (const auto& records : sample) {
    for (const auto& [column, name] : std::views::enumerate(records->header->names())) {
      const Hint hint = records->header->hint(column);
      if (is_known(name) || hint == kLabel || hint == kWeight || hint >= kRowName) continue;
      found.push_back(name);
      known.push_back(name);
      is_known = any_of_names(known);
    }
  }
  return found;
}

Schema with_changed_columns(Schema schema, std::span<std::unique_ptr<Records>> sample,
                            const InputOptions& options, const Notify& notify, TaskPool& pool) {
  require_named_columns(sample, schema, options);
  for (SchemaColumn& column : schema.columns) {
    if (!column.is_feature()) continue;
    require_same_kind(column, options);
    note_presence(column, sample, schema, options, notify);
  }
  for (const std::string& name : new_columns(sample, schema, options)) {
    if (is_named(name, options.ignore)) {
      if (schema.find(name) == nullptr) schema.columns.push_back({.name = name});
      continue;
    }
    const auto lacking = std::ranges::stable_partition(
        sample, [&](const auto& records) { return records->header->find(name).has_value(); });
    std::optional<SchemaColumn> column = infer_new_column(
        name, sample.first(sample.size() - lacking.size()), schema, options, notify, pool);
    if (!column || schema.width() + std::ssize(column->scales) >= int64_t{kMaxColumns}) continue;
    // What scores with the model today does not send it.
    column->presence = Presence::kOptional;
    std::erase_if(schema.columns,
                  [&](const SchemaColumn& old) { return fold(old.name) == fold(name); });
    schema.columns.push_back(*std::move(column));
    notify(fmt::format(
        "column {} is new, so the model learns from it too. If it is not known when a row is "
        "scored, leave it out with --ignore",
        quote(name)));
  }
  return schema;
}

}  // namespace spate::input
