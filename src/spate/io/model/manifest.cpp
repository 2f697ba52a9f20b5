#include "spate/io/model/manifest.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/model/checksum.h"

namespace spate {
namespace {

using nlohmann::json;

constexpr std::string_view kFormatName = "spate-model";

// Text, because many readers of JSON round a 64-bit integer.
std::string to_hex(uint64_t value) { return fmt::format("{:016x}", value); }

uint64_t from_hex(const std::string& text) {
  uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (to_hex(value) != text) throw InputError("{} is not a checksum", quote(text));
  return value;
}

// The first line holds the checksum of the others. It is taken over the text, not over the values,
// so it does not depend on how some version of a library prints a number.
std::string checksum_of(std::string_view other_lines) {
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(other_lines)));
  return to_hex(checksum.value());
}

int64_t count_of(const json& value) {
  if (!value.is_number_unsigned() || !std::in_range<int64_t>(value.get<uint64_t>())) {
    throw InputError("{} is not a count", quote(value.dump()));
  }
  return value;
}

std::string text_at(const json& root, const std::string& pointer) {
  const json::json_pointer place(pointer);
  return root.contains(place) && root[place].is_string() ? root[place].get<std::string>() : "";
}

}  // namespace

// The JSON library finds these by their arguments' namespace, which an unnamed one would not be.

static void to_json(json& out, const ModelFile& file) {
  out = {{"name", file.name}, {"bytes", file.bytes}, {"checksum", to_hex(file.checksum)}};
  if (file.part.count > 1) out["part"] = {file.part.index, file.part.count};
}

static void from_json(const json& in, ModelFile& file) {
  in.at("name").get_to(file.name);
  if (!is_data_file(file.name)) throw InputError("{} is not a model's file", quote(file.name));
  file.bytes = count_of(in.at("bytes"));
  file.checksum = from_hex(in.at("checksum"));
  if (!in.contains("part")) return;
  const int64_t index = count_of(in["part"].at(0));
  const int64_t count = count_of(in["part"].at(1));
  if (index >= count || !std::in_range<int>(count))
    throw InputError("there is no part {} of {}", index, count);
  file.part = {static_cast<int>(index), static_cast<int>(count)};
}

static void to_json(json& out, const Layer& layer) {
  out = {{"entries", layer.entries}, {"evicted", layer.evicted}, {"rows", layer.rows}};
  if (layer.step) out["step"] = *layer.step;
}

static void from_json(const json& in, Layer& layer) {
  layer.entries = count_of(in.at("entries"));
  in.at("evicted").get_to(layer.evicted);
  in.at("rows").get_to(layer.rows);
  if (in.contains("step")) layer.step = count_of(in["step"]);
}

static void to_json(json& out, const Snapshot& snapshot) {
  out = {{"dense", snapshot.dense},
         {"state", snapshot.state},
         {"table",
          {{"width", snapshot.width},
           {"step", snapshot.step},
           {"rows", snapshot.usage.rows},
           {"memory_bytes", snapshot.usage.bytes},
           {"rows_by_space", snapshot.usage.rows_by_space},
           {"layers", snapshot.layers},
           {"candidates", snapshot.candidates}}}};
  if (!snapshot.own_states.empty()) out["own_states"] = snapshot.own_states;
}

static void from_json(const json& in, Snapshot& snapshot) {
  in.at("dense").get_to(snapshot.dense);
  in.at("state").get_to(snapshot.state);
  if (in.contains("own_states")) in["own_states"].get_to(snapshot.own_states);
  const json& table = in.at("table");
  snapshot.width = count_of(table.at("width"));
  snapshot.step = count_of(table.at("step"));
  snapshot.usage.rows = count_of(table.at("rows"));
  snapshot.usage.bytes = count_of(table.at("memory_bytes"));
  for (const json& rows : table.at("rows_by_space")) {
    snapshot.usage.rows_by_space.push_back(count_of(rows));
  }
  table.at("layers").get_to(snapshot.layers);
  table.at("candidates").get_to(snapshot.candidates);
}

static void to_json(json& out, const Commit& commit) {
  out = {{"description", commit.description}, {"snapshot", commit.snapshot}};
  if (!commit.run_state.is_null()) out["run_state"] = commit.run_state;
  if (commit.best) out["best"] = *commit.best;
  if (commit.side_tables) out["side_tables"] = *commit.side_tables;
}

static void from_json(const json& in, Commit& commit) {
  commit.description = in.at("description");
  in.at("snapshot").get_to(commit.snapshot);
  if (in.contains("run_state")) commit.run_state = in["run_state"];
  if (in.contains("best")) in["best"].get_to(commit.best.emplace());
  if (in.contains("side_tables")) in["side_tables"].get_to(commit.side_tables.emplace());
}

std::string format_snapshot(const Snapshot& snapshot) { return json(snapshot).dump(); }

Snapshot parse_snapshot(std::string_view text) { return json::parse(text); }

std::vector<ModelFile> Commit::files() const {
  std::vector<ModelFile> all = snapshot.files();
  if (best) std::ranges::copy(best->files(), std::back_inserter(all));
  if (side_tables) all.push_back(*side_tables);
  return all;
}

std::string Commit::digest() const { return text_at(description, "/result/digest"); }
std::string Commit::base_digest() const { return text_at(description, "/inputs/base"); }

std::optional<std::string> read_manifest_text(const Folder& folder) {
  const std::optional<File> file = folder.open(kManifestName);
  if (!file) return std::nullopt;
  std::string text(file->size(), '\0');
  text.resize(file->read(0, std::as_writable_bytes(std::span(text))));
  return text;
}

Manifest parse_manifest(std::string text, std::string_view path) {
  std::erase(text, '\r');  // as git on Windows adds
  const json root = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded()) throw_damaged(path, "it is not valid JSON");
  if (!root.contains("format") || root["format"] != kFormatName) {
    throw InputError("{} is not a Spate model's. Check the path.", path);
  }
  // Before the checksum, which a later version may take in another way.
  if (root.contains("version") && root["version"].is_number() && root["version"] > kFormatVersion) {
    throw InputError(
        "{} is in model format {}, and this release of Spate reads formats up to {}. Upgrade "
        "Spate.",
        path, root["version"].dump(), kFormatVersion);
  }

  try {
    if (root.at("checksum") != checksum_of(std::string_view(text).substr(text.find('\n') + 1))) {
      throw InputError("it has been changed since it was written");
    }
    Manifest manifest;
    if (root.contains("model")) root["model"].get_to(manifest.model.emplace());
    if (root.contains("checkpoint")) root["checkpoint"].get_to(manifest.checkpoint.emplace());
    if (root.contains("previous")) root["previous"].get_to(manifest.previous.emplace());
    manifest.rolled_back = root.value("rolled_back", false);
    return manifest;
  } catch (const InputError& error) {
    throw_damaged(path, error.what());
  } catch (const json::exception& error) {
    throw_damaged(path, error.what());
  }
}

std::string format_manifest(const Manifest& manifest) {
  json root = {{"format", kFormatName}, {"version", kFormatVersion}};
  if (manifest.model) root["model"] = *manifest.model;
  if (manifest.checkpoint) root["checkpoint"] = *manifest.checkpoint;
  if (manifest.previous) root["previous"] = *manifest.previous;
  if (manifest.rolled_back) root["rolled_back"] = true;
  // A path that is not UTF-8, among the options, must not cost a run its model.
  const std::string text = root.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
  const std::string_view other_lines = std::string_view(text).substr(text.find('\n') + 1);
  return fmt::format("{{ \"checksum\": \"{}\",\n{}", checksum_of(other_lines), other_lines);
}

void throw_damaged(std::string_view path, std::string_view why) {
  throw InputError(
      "{} is damaged: {}. Restore the model's folder from a copy, or delete it and train again.",
      path, why);
}

}  // namespace spate
