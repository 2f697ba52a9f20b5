#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/schema.h"

namespace spate {

using Kind = SchemaColumn::Kind;

template <class Enum>
static Enum named(const nlohmann::json& json, Enum last, std::string_view what) {
  const auto name = json.get<std::string>();
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (format_as(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  throw InputError("the schema has a column of an unknown {}, {}", what, quote(name));
}

static void to_json(nlohmann::json& json, Kind kind) { json = format_as(kind); }
static void from_json(const nlohmann::json& json, Kind& kind) {
  kind = named(json, Kind::kVector, "kind");
}

static void to_json(nlohmann::json& json, Spelling spelling) { json = format_as(spelling); }
static void from_json(const nlohmann::json& json, Spelling& spelling) {
  spelling = named(json, Spelling::kYN, "spelling");
}

// A target names its objective only if that is not the usual one for its column.
static const Objective& usual_objective(bool regression) {
  return regression ? kSquaredError : kLogistic;
}

static void to_json(nlohmann::json& json, const Target& target) {
  json = {{"name", target.name},
          {"is_amount", target.is_regression()},
          {"mean", target.mean},
          {"deviation", target.deviation}};
  if (target.objective != &usual_objective(target.is_regression()))
    json["objective"] = target.objective->name;
}

static void from_json(const nlohmann::json& json, Target& target) {
  const std::string usual(usual_objective(json.at("is_amount")).name);
  target = {json.at("name"), &find_objective(json.value("objective", usual)), json.at("mean"),
            json.at("deviation")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NumberScale, unit, mean, deviation, edges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SchemaColumn, name, kind, scales, spelling, separator,
                                   weight_separator, sum, ignores_weights, shares, mean_length,
                                   missing_share, distinct, per_row, weighted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Join, key, spelling, rows, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventColumns, item, time, items, latest)

namespace {

bool is_sound(const NumberScale& scale) {
  return std::isnormal(scale.unit) && scale.unit > 0 && std::isnormal(scale.deviation) &&
         scale.deviation > 0 && std::isfinite(scale.mean) && std::ranges::is_sorted(scale.edges);
}

bool is_sound(const SchemaColumn& column) {
  const size_t scales = column.scales.size();
  const bool fits = column.kind == Kind::kNumber    ? scales >= 1
                    : column.kind == Kind::kInteger ? scales == 1
                    : column.kind == Kind::kVector  ? scales > 1
                                                    : scales == 0;
  return fits && (!column.may_be_id || column.kind == Kind::kInteger) &&
         (!column.is_text() || column.kind == Kind::kId || !column.is_feature()) &&
         column.mean_length >= 1 && column.mean_length <= input::kMaxListLength &&
         std::ranges::all_of(column.scales, [](const auto& scale) { return is_sound(scale); });
}

bool is_sound(const Target& target, const Schema& schema) {
  const SchemaColumn* column = schema.find(target.name);
  return column != nullptr && column->kind == Kind::kLabel && std::isfinite(target.mean) &&
         std::isnormal(target.deviation) && target.deviation > 0;
}

// Fills in what a schema of format 1 lacks, and what any leaves out when it is unused.
nlohmann::json completed(nlohmann::json json) {
  json.emplace("delimiter", "");
  json.emplace("joins", nlohmann::json::array());
  json.emplace("partitions", nlohmann::json::array());
  for (nlohmann::json& column : json.at("columns")) {
    column.emplace("spelling", Spelling::kLiteral);
    column.emplace("ignores_weights", false);
  }
  return json;
}

void check(const Schema& schema) {
  const auto sound = [&](const Target& target) { return is_sound(target, schema); };
  if (!std::ranges::all_of(schema.targets, sound) ||
      !std::ranges::is_sorted(schema.targets, {}, &Target::is_regression)) {
    throw InputError("the schema has an impossible target");
  }
  for (const SchemaColumn& column : schema.columns) {
    if (!is_sound(column) || (column.join && *column.join >= schema.joins.size())) {
      throw InputError("the schema's column {} has an impossible transform", quote(column.name));
    }
  }
  for (const Join& join : schema.joins) {
    if (join.rows < 1 || schema.find(join.key) == nullptr)
      throw InputError("the schema has an impossible side table");
  }
  if (!std::isnormal(schema.mean_weight) || schema.mean_weight < 0) {
    throw InputError("the schema has an impossible mean weight");
  }
  const auto is_cross = [fields = schema.fields()](const Cross& cross) {
    return cross.first >= 0 && cross.first < cross.second && cross.second < fields;
  };
  if (!std::ranges::all_of(schema.crosses, is_cross)) {
    throw InputError("the schema has an impossible cross");
  }
  const auto count = [&](Kind kind) {
    return std::ranges::count(schema.columns, kind, &SchemaColumn::kind);
  };
  const SchemaColumn* item = schema.events ? schema.find(schema.events->item) : nullptr;
  if (schema.events && (item == nullptr || item->kind != Kind::kId || !item->of_item ||
                        count(Kind::kGroup) != 1 || !schema.targets.empty())) {
    throw InputError("the schema has impossible events");
  }
  if (schema.width() > int64_t{input::kMaxColumns} ||
      count(Kind::kLabel) != std::ssize(schema.targets) || count(Kind::kWeight) > 1 ||
      std::ranges::none_of(schema.columns, &SchemaColumn::is_feature)) {
    throw InputError("the schema has an impossible set of columns");
  }
}

}  // namespace

void to_json(nlohmann::json& json, const Schema& schema) {
  json = {{"columns", schema.columns},         {"embed_numbers", schema.embed_numbers},
          {"format", schema.format},           {"no_header", schema.no_header},
          {"delimiter", schema.delimiter},     {"date_order", schema.date_order},
          {"decimal", schema.decimal},         {"positive", schema.positive},
          {"negative", schema.negative},       {"targets", schema.targets},
          {"mean_weight", schema.mean_weight}, {"sampled_rows", schema.sampled_rows},
          {"partitions", schema.partitions}};
  // Left out where unused, so that such a schema keeps the checksum that servers know it by.
  if (!schema.joins.empty()) json["joins"] = schema.joins;
  for (size_t i = 0; const SchemaColumn& column : schema.columns) {
    nlohmann::json& stored = json["columns"][i++];
    if (column.may_be_id) stored["may_be_id"] = true;
    if (column.of_item) stored["of_item"] = true;
    if (column.join) stored["join"] = *column.join;
    if (column.presence != SchemaColumn::Presence::kRequired)
      stored["presence"] = format_as(column.presence);
  }
  if (!schema.crosses.empty()) json["crosses"] = schema.crosses;
  if (schema.events) json["events"] = *schema.events;
}

void from_json(const nlohmann::json& stored, Schema& schema) {
  try {
    const nlohmann::json json = completed(stored);
    json.at("columns").get_to(schema.columns);
    for (size_t i = 0; SchemaColumn& column : schema.columns) {
      const nlohmann::json& own = json["columns"][i++];
      column.may_be_id = own.value("may_be_id", false);
      column.of_item = own.value("of_item", false);
      if (own.contains("join")) column.join = own["join"].get<size_t>();
      if (own.contains("presence"))
        column.presence = named(own["presence"], SchemaColumn::Presence::kDropped, "presence");
    }
    json.at("joins").get_to(schema.joins);
    json.at("embed_numbers").get_to(schema.embed_numbers);
    json.at("format").get_to(schema.format);
    json.at("no_header").get_to(schema.no_header);
    json.at("partitions").get_to(schema.partitions);
    json.at("delimiter").get_to(schema.delimiter);
    json.at("date_order").get_to(schema.date_order);
    json.at("decimal").get_to(schema.decimal);
    json.at("positive").get_to(schema.positive);
    json.at("negative").get_to(schema.negative);
    json.at("targets").get_to(schema.targets);
    json.at("mean_weight").get_to(schema.mean_weight);
    json.at("sampled_rows").get_to(schema.sampled_rows);
    schema.crosses = json.value("crosses", std::vector<Cross>());
    if (json.contains("events")) schema.events = json["events"].get<EventColumns>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError("the schema cannot be read: {}", error.what());
  }
  check(schema);
}

}  // namespace spate
