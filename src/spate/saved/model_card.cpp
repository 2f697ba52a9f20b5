// These keys are stored in models: add, but never rename or remove.

#include "spate/saved/model_card.h"

#include "spate/base/error.h"
#include "spate/io/input/join/side_table.h"
#include "spate/saved/quality_json.h"

namespace spate {

using Json = nlohmann::json;

// NOLINTNEXTLINE(modernize-*,readability-*): the macro's own style
NLOHMANN_JSON_SERIALIZE_ENUM(Validation, {{Validation::kHeldOut, "held_out"},
                                          {Validation::kFiles, "files"},
                                          {Validation::kProgressive, "progressive"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunInputs, data, valid, base, known_rows, rows,
                                                signature)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Norm::OfTarget, mean, deviation, skill)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Magnitudes, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Norm, rows, targets, mean_weight, missing, unseen,
                                                magnitudes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Importance, rise, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Reference, norms, importance, lists)

void to_json(Json& json, const UsualLists& lists) {
  json = {{"top", lists.top},
          {"users", lists.users},
          {"recall", lists.recall},
          {"popular_recall", lists.popular_recall}};
}

void from_json(const Json& json, UsualLists& lists) {
  lists = {json.at("top"), json.at("users"), json.at("recall"), json.at("popular_recall")};
}

namespace {

// It knows its last input alone, by the fingerprint of its files.
Provenance provenance_in_format_1(const RunInputs& inputs) {
  Provenance provenance;
  provenance.add({.all = std::strtoull(inputs.data.c_str(), nullptr, 16)});
  return provenance;
}

// What is stored has passed its checksum, so only another program can have written it wrongly.
template <class Read>
auto reading(const std::string& folder, const Read& read) {
  const auto foreign = [&](std::string_view cause) {
    return InputError(
        "{}/model.json is not as this version of Spate writes it: {} Train the model again, or use "
        "the version that wrote it.",
        folder, cause);
  };
  try {
    return read();
  } catch (const Json::exception& error) {
    throw foreign(fmt::format("{}.", error.what()));
  } catch (const InputError& error) {
    throw foreign(error.what());
  }
}

}  // namespace

void to_json(Json& json, const KeptModel& kept) {
  json = json_of_quality(kept.quality, "valid_rows");
  json.update({{"kept_pass", kept.pass},
               {"validation", kept.validation},
               {"validation_time", kept.time.empty() ? Json() : Json(kept.time)},
               {"logit_offset", kept.offset},
               {"table_rows", kept.table_rows},
               {"table_bytes", kept.table_bytes},
               {"digest", kept.digest},
               {"unseen", kept.unseen}});
}

void from_json(const Json& json, KeptModel& kept) {
  const Json time = json.value("validation_time", Json());
  kept = {.pass = json.at("kept_pass"),
          .validation = json.at("validation"),
          .time = time.is_null() ? "" : time.get<std::string>(),
          .quality = quality_in(json, "valid_rows"),
          .offset = json.value("logit_offset", 0.0),
          .table_rows = json.at("table_rows"),
          .table_bytes = json.at("table_bytes"),
          .digest = json.at("digest"),
          .unseen = json.value("unseen", ColumnShares())};
}

void to_json(Json& json, const TrainResult& result) {
  json = result.kept;
  json.update({{"passes", result.passes},
               {"input_rows", result.input_rows > 0 ? Json(result.input_rows) : Json()},
               {"rows", result.rows},
               {"bad_rows", result.bad_rows},
               {"seconds", result.seconds},
               {"rows_per_second", result.rows_per_second()},
               {"input_wait_share", result.input_wait_share},
               {"peak_rss_bytes", result.peak_rss_bytes},
               {"peak_bytes", result.peak_bytes},
               {"reserved_bytes", result.reserved_bytes}});
  if (const auto& live = result.live)
    json.update({{"updates", live->updates}, {"rejected_rows", live->rejected_rows}});
  if (result.servers > 0) {
    json.update({{"servers", result.servers}, {"windows_retrained", result.windows_retrained}});
  }
  if (const auto& async = result.async) {
    json.update({{"mean_staleness", async->mean_staleness},
                 {"max_staleness", async->max_staleness},
                 {"leased_again", async->leased_again},
                 {"worker_rows", async->worker_rows}});
  }
  if (result.ranks == 1 && result.servers == 0) return;
  json.update({{"ranks", result.ranks},
               {"dense_bytes_sent", result.dense_bytes_sent},
               {"sparse_bytes_sent", result.sparse_bytes_sent},
               {"rank_wait_share", result.rank_wait_share}});
}

void from_json(const Json& json, TrainResult& result) {
  result = {.kept = json,
            .passes = json.at("passes"),
            .rows = json.at("rows"),
            .bad_rows = json.at("bad_rows"),
            .seconds = json.at("seconds"),
            .ranks = json.value("ranks", 1),
            .dense_bytes_sent = json.value("dense_bytes_sent", int64_t{0}),
            .sparse_bytes_sent = json.value("sparse_bytes_sent", int64_t{0}),
            .servers = json.value("servers", 0),
            .windows_retrained = json.value("windows_retrained", int64_t{0}),
            .input_wait_share = json.at("input_wait_share"),
            .rank_wait_share = json.value("rank_wait_share", 0.0),
            .peak_rss_bytes = json.at("peak_rss_bytes"),
            .peak_bytes = json.at("peak_bytes"),
            .reserved_bytes = json.at("reserved_bytes")};
  if (const Json rows = json.value("input_rows", Json()); !rows.is_null()) result.input_rows = rows;
  if (json.contains("updates")) result.live = {json.at("updates"), json.at("rejected_rows")};
  if (!json.contains("mean_staleness")) return;
  result.async = {json.at("mean_staleness"), json.at("max_staleness"), json.at("leased_again"),
                  json.at("worker_rows")};
}

std::vector<Norm> ModelCard::norms() const {
  if (!reference.norms.empty()) return reference.norms;
  return {Norm::of(schema, result.kept.quality, result.kept.unseen)};
}

Recipe ModelCard::recipe() const {
  Recipe recipe = Recipe::of(schema, options.options());
  recipe.logit_offset += static_cast<float>(result.kept.offset);
  return recipe;
}

Json ModelCard::json() const {
  Json card = {{"schema", schema},         {"options", options},    {"inputs", inputs},
               {"result", result},         {"format", format},      {"time", time},
               {"provenance", provenance}, {"reference", reference}};
  if (!streams.empty()) card["streams"] = streams;
  return card;
}

std::function<NamedTensors(Allocator&)> ModelCard::side_tables() const {
  return std::bind_front(input::save_side_tables, schema);
}

ModelCard ModelCard::of(const ModelReader& model, const std::string& folder) {
  ModelCard card = described_by(model, folder);
  if (card.schema.joins.empty() && !card.schema.events) return card;
  Allocator allocator;
  const NamedTensors tables = model.side_tables(allocator);
  reading(folder, [&] { input::restore_side_tables(tables, card.schema); });
  return card;
}

ModelCard ModelCard::of_scorer(const ModelReader& model, const std::string& folder) {
  ModelCard card = of(model, folder);
  if (!card.schema.events) return card;
  throw InputError(
      "{} is a recommender, which gives lists and vectors, not scores for rows. Use recommend, or "
      "export its vectors.",
      folder);
}

ModelCard ModelCard::described_by(const ModelReader& model, const std::string& folder) {
  return reading(folder, [&json = model.description(), &folder] {
    ModelCard card = {.schema = json.at("schema"),
                      .options = json.at("options").get<Settings>(),
                      .inputs = json.at("inputs"),
                      .result = json.at("result"),
                      .format = json.value("format", 1),
                      .time = json.value("time", json.at("options").value("time", "")),
                      .provenance = json.value("provenance", Provenance()),
                      .reference = json.value("reference", Reference()),
                      .streams = json.value("streams", "")};
    if (!json.contains("provenance")) card.provenance = provenance_in_format_1(card.inputs);
    card.result.model = folder;
    if (card.schema.targets.empty() && !card.schema.events)
      throw InputError("it predicts nothing.");
    for (const Norm& norm : card.reference.norms) {
      if (norm.targets.size() != card.schema.targets.size())
        throw InputError("its reference is of other targets.");
    }
    card.result.kept.quality.name_after(card.schema.targets);
    return card;
  });
}

std::optional<ModelCard> ModelCard::find(const std::string& folder, Saved saved) {
  return ModelReader::find(folder, saved).transform([&](const ModelReader& reader) {
    return described_by(reader, folder);
  });
}

}  // namespace spate
