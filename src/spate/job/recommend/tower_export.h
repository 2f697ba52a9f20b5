// What export writes of a recommender.

#pragma once

#include "spate/io/onnx/files.h"
#include "spate/job/recommend/loaded_recommender.h"

namespace spate {

// Those of the column that --vectors names, to --out. Returns how many.
int64_t export_vectors(LoadedRecommender& model, Observer& observer);

struct ExportedTower {
  OnnxFiles::Written files;
  int64_t table_rows = 0;
};

// The user's tower. Its table has what the item's tower gives, in place of each item's own row.
ExportedTower export_user_tower(LoadedRecommender& model, OnnxFiles& files,
                                const std::stop_token& stop);

}  // namespace spate
