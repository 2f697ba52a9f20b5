// One model in memory, for any number of threads to score and recommend with. What it answers never
// changes, although a live model shares its table with the updates that follow it.

#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/retrieval/retriever.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"
#include "spate/serve/column_records.h"

namespace spate::serving {

class Workspace;

// What the models of one folder share. It must outlive them.
struct Engine {
  explicit Engine(int threads);

  TaskPool pool;
  const std::unique_ptr<Backend> backend;
};

// Its calls throw InputError for rows that lack a column or have a bad value, and for a request
// that is for another kind of model.
class ServedModel {
 public:
  // Is shown each batch that is scored, and the table's rows for its keys.
  using Inspect = FunctionRef<void(const Batch&, std::span<const float> table_rows)>;
  static constexpr auto kIgnore = [](const Batch&, std::span<const float>) {};

  // Loads all of it. It takes over the warm workspaces of an `earlier` model, if they fit.
  ServedModel(Engine& engine, const ModelReader& saved, const std::string& folder,
              const ServedModel* earlier, const std::stop_token& stop);
  // An update of a model whose table has the layers before `first_layer`. That one is not
  // disturbed.
  ServedModel(const ServedModel& earlier, const ModelReader& saved, size_t first_layer,
              const std::stop_token& stop);
  ~ServedModel();

  // Moves an update's rows into the shared table. The earlier model must be out of use.
  void settle();

  const ModelCard& card() const { return card_; }  // without its side tables
  const std::string& digest() const { return card_.result.kept.digest; }
  std::chrono::system_clock::time_point written() const { return written_; }
  const Schema& schema() const;
  bool is_recommender() const { return retriever_.has_value(); }
  // Those that it reads. A recommender's are of events, and the item's is the first.
  const std::vector<std::string>& columns() const { return header()->names(); }
  const std::shared_ptr<const input::Header>& header() const;  // its updates have the same
  ColumnRecords records(std::span<const Column> columns, std::optional<int64_t> rows = {}) const;

  // These throw if it is of the other kind.
  void require_scorer() const;
  void require_recommender() const;

  // [rows, targets]
  std::vector<float> score(const input::Records& rows) const { return score(encode(rows)); }
  // The same in two steps.
  input::Block encode(const input::Records& rows) const;
  std::vector<float> score(const input::Block& rows, Inspect inspect = kIgnore) const;
  // Of a few blocks of one row, each of which gets the score that it would alone. A pass through
  // the network takes hardly longer for them all than for one.
  static constexpr size_t kMostTogether = 8;
  std::vector<float> score_together(std::span<const input::Block> rows, Inspect inspect) const;
  // For a user with these events, from the earliest on.
  Recommendations recommend(input::Records& events, int64_t top, bool repeat) const;
  // A notice for each column of these rows that is far from what it was in training.
  std::vector<std::string> describe_drift(
      std::span<const std::unique_ptr<input::Records>> chunks) const;

  // As in Predictor.
  GraphInputs graph_inputs(const input::Records& rows) const;
  int64_t dim() const;
  std::vector<float> embeddings(std::string_view column,
                                std::span<const std::string_view> ids) const;

 private:
  struct Shared;

  LoadedModel& latest() const;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) const;
  enum class ByKey { kIfItPays, kNever };
  void forward(const Batch& batch, Workspace& workspace, ByKey by_key, Inspect inspect,
               FunctionRef<void(std::span<const float> outputs)> take) const;
  void to_scores(std::span<const float> outputs, std::span<float> scores) const;

  const std::shared_ptr<Shared> shared_;
  const ModelCard card_;
  const std::chrono::system_clock::time_point written_;

  // Of an update: its dense weights, and the rows that are read over the shared ones until it is
  // settled.
  std::unique_ptr<LoadedModel> changes_;
  std::atomic<bool> settled_ = true;

  // Of a recommender.
  std::optional<Retriever> retriever_;
  std::optional<PopularItems> popular_;
};

}  // namespace spate::serving
