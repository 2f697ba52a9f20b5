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

// What a run learns from, by content and not by path. The signature is a MinHash: the 16 least of
// the rows' hashes.
struct RunInputs {
  std::string data;        // a hash; empty for a pipe
  std::string valid;       // a hash of --valid's files, "held out" or "none"
  std::string base;        // the digest of the --init-from model, if any
  int64_t known_rows = 0;  // of the data, left out because the base had learnt them
  int64_t rows = 0;        // of the data, with those; 0 for a pipe
  std::string signature;   // of the data; empty for a pipe
};

// A recommender's figures, as the gate knows them.
struct UsualLists {
  int64_t top = 0;
  int64_t users = 0;  // 0 if there are none
  double recall = 0;
  double popular_recall = 0;

  static UsualLists of(const Quality& quality) {
    return {quality.top, quality.rows, quality.recall.value_or(0),
            quality.popular_recall.value_or(0)};
  }
};

// What later input is compared with.
struct Reference {
  // The usual input and, after a forced night that was not like it, that night's. Empty until the
  // model is continued, so read ModelCard::norms().
  std::vector<Norm> norms;
  std::map<std::string, Importance, std::less<>> importance;  // of each column, as last measured
  UsualLists lists;  // those of the model that was continued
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
  // How far it has learnt each stream that it has followed, as JSON; or "".
  std::string streams;

  // Those of the reference, or else that of the first run. Never empty.
  std::vector<Norm> norms() const;
  // Those of its own run, or else the last that any had.
  UsualLists usual_lists() const {
    return result.kept.quality.recall ? UsualLists::of(result.kept.quality) : reference.lists;
  }
  Recipe recipe() const;

  nlohmann::json json() const;
  // For ModelWriter::keep_side_tables().
  std::function<NamedTensors(Allocator&)> side_tables() const;

  static ModelCard of(const ModelReader& model, const std::string& folder);
  // The same, but it throws InputError for a recommender.
  static ModelCard of_scorer(const ModelReader& model, const std::string& folder);
  // These two read no data file, so their schema lacks its side tables and cannot encode rows.
  static ModelCard described_by(const ModelReader& model, const std::string& folder);
  // Nothing if the folder does not hold that.
  static std::optional<ModelCard> find(const std::string& folder, Saved saved);
};

void to_json(nlohmann::json& json, const UsualLists& lists);
void from_json(const nlohmann::json& json, UsualLists& lists);

}  // namespace spate
