// A model cut down to what a sample of rows needs: its dense weights, and the table's rows for the
// sample's IDs. It is cheap to take, and one process can measure it later, wherever the table is
// and whatever it has learnt since.

#pragma once

#include <memory>
#include <optional>

#include "spate/assess/findings.h"
#include "spate/assess/profile.h"
#include "spate/assess/row_sample.h"
#include "spate/assess/skill.h"
#include "spate/embedding/embeddings.h"
#include "spate/job/run/runtime.h"
#include "spate/saved/model_card.h"

namespace spate {

class ImportanceSample {
 public:
  // Among ranks each takes one, though all but the first may have an empty sample.
  ImportanceSample(std::shared_ptr<const RowSample> sample, const Schema& schema,
                   NamedTensors dense, Embeddings& table, Allocator& allocator);

  const ColumnShares& unseen() const { return unseen_; }

  struct Effort {
    int64_t scorings = 0;  // of a row, in all
    int64_t fewest_rows = 1;
  };

  // Each column's importance, on as many rows as the effort allows. Nothing if those are too few.
  std::optional<SampleFindings> permute(const Recipe& recipe, double negative_weight, Effort effort,
                                        Runtime& runtime, const std::stop_token& stop) const;

 private:
  std::shared_ptr<const RowSample> sample_;
  const Schema& schema_;
  NamedTensors dense_;
  NamedTensors rows_;  // as a piece of a table
  ColumnShares unseen_;
};

struct ScoredSample {
  std::vector<Scored> targets;
  Profile profile;
};

// What a saved model makes of a sample. `schema` is what the sample was encoded with. It
// reads the whole table, and holds only the rows of the sample's IDs.
ScoredSample score_sample(const RowSample& sample, const Schema& schema, const ModelReader& saved,
                          const ModelCard& model, Runtime& runtime, const std::stop_token& stop);

}  // namespace spate
