// model.json, which says what a model folder holds. docs/model-format.md describes it.

#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/model/file.h"
#include "spate/io/model/snapshot.h"

namespace spate {

// Raise it whenever an earlier release would misread what is written. Every version stays readable.
inline constexpr int kFormatVersion = 2;

inline constexpr const char* kManifestName = "model.json";

// A finished model or a checkpoint.
struct Commit {
  nlohmann::json description;
  nlohmann::json run_state;
  Snapshot snapshot;
  std::optional<Snapshot> best;  // a checkpoint's best so far
  std::optional<ModelFile> side_tables;

  std::vector<ModelFile> files() const;
  // From the description: the digest of its weights, and that of the model which its run continued.
  // Each is empty if there is none.
  std::string digest() const;
  std::string base_digest() const;
};

struct Manifest {
  std::optional<Commit> model;
  std::optional<Commit> checkpoint;
  std::optional<Commit> previous;  // the model that `model` replaced
  bool rolled_back = false;        // whether a rollback replaced it
};

// Empty if the folder has none.
std::optional<std::string> read_manifest_text(const Folder& folder);

// Throws InputError, naming the path, unless the text is a sound manifest of a known version.
Manifest parse_manifest(std::string text, std::string_view path);
std::string format_manifest(const Manifest& manifest);

// For ranks to tell each other what they wrote.
std::string format_snapshot(const Snapshot& snapshot);
Snapshot parse_snapshot(std::string_view text);

[[noreturn]] void throw_damaged(std::string_view path, std::string_view why);

}  // namespace spate
