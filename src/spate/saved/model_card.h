// What a model or a checkpoint records about itself: enough to read raw rows as training did, to
// build its network again, and to tell whether a run is the one that wrote it.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <string>

#include "spate/assess/norm.h"
#include "spate/config/settings.h"
#include "spate/io/input/schema.h"
#include "spate/io/model/model_reader.h"
#include "spate/saved/provenance.h"
#include "spate/saved/recipe.h"
#include "spate/saved/train_result.h"

namespace spate {

// What a run learns from, by content and not by path.
struct RunInputs {
  std::string data;        // a hash; empty for a pipe
  std::string valid;       // a hash of --valid's files, "held out" or "none"
  std::string base;        // the digest of the --init-from model, if any
  int64_t known_rows = 0;  // of the data, left out because the base had learnt them
  int64_t rows = 0;        // of the data, with those; 0 for a pipe
  std::string signature;   // of the data; empty for a pipe
};

// What later input is compared with.
struct Reference {
  // The usual input and, after a forced night that was not like it, that night's. Empty until the
  // model is continued, so read ModelCard::norms().
  std::vector<Norm> norms;
  std::map<std::string, Importance, std::less<>> importance;  // of each column, as last measured
};

struct ModelCard {
  Schema schema;
  Settings options;  // with every default filled in
  RunInputs inputs;
  TrainResult result;  // in a checkpoint, so far
  // That in which the run began. Under 1, rows are held out as they were then, and never learnt.
  int format = 2;
  std::string time;  // the column that later nights take their time from; "none", or "" if unknown

  // Only of a finished model.
  Provenance provenance;
  Reference reference;

  // Those of the reference, or else that of the first run. Never empty.
  std::vector<Norm> norms() const;
  Recipe recipe() const;

  nlohmann::json json() const;
  // For ModelWriter::keep_side_tables().
  std::function<NamedTensors(Allocator&)> side_tables() const;

  static ModelCard of(const ModelReader& model, const std::string& folder);
  // These two read no data file, so their schema lacks its side tables and cannot encode rows.
  static ModelCard described_by(const ModelReader& model, const std::string& folder);
  // Nothing if the folder does not hold that.
  static std::optional<ModelCard> find(const std::string& folder, Saved saved);
};

}  // namespace spate
