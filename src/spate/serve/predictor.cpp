#include "spate/serve/predictor.h"

#include <algorithm>
#include <cmath>

#include "spate/assess/features.h"
#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/encode/graph_layout.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/words.h"
#include "spate/kernels/cpu/cpu_backend.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"
#include "spate/serve/column_records.h"
#include "spate/serve/workspace.h"

namespace spate {
namespace {

// A call's rows go through the network in slices, so that threads can share them. Long ones repeat
// more of their keys.
int64_t slice_rows(int64_t rows, int64_t threads) {
  constexpr int64_t kShortest = 128;
  constexpr int64_t kLongest = 512;
  return std::clamp(divide_up(rows, threads), kShortest, kLongest);
}

}  // namespace

class Predictor::Loaded {
 public:
  Loaded(int threads, const ModelReader& saved, const std::string& folder)
      : pool_(threads),
        card_(ModelCard::of_scorer(saved, folder)),
        model_(card_.recipe(), saved.dense(allocator_), context_.compute(), pool_),
        encoder_(schema(), {}, /*labelled=*/false, allocator_),
        layout_(schema()),
        workspaces_(*backend_, encoder_.shape()) {
    model_.load_rows(saved);
  }

  const Schema& schema() const { return card_.schema; }
  std::vector<std::string> columns() const { return encoder_.columns(); }
  int64_t dim() { return model_.network().row_layout().dim; }

  std::vector<float> score(const input::Records& records) {
    const input::Block block = encoder_.encode_all(records, input::Encoder::Form::kReady);
    const size_t targets = schema().targets.size();
    std::vector<float> scores(records.rows * targets);
    pool_.parallel_slices(records.rows, slice_rows(records.rows, pool_.threads()),
                          [&](int64_t begin, int64_t end) {
                            std::vector<input::RowPlace> places(end - begin);
                            for (auto row = static_cast<int32_t>(begin); auto& place : places)
                              place = {0, row++};
                            workspaces_.use([&](serving::Workspace& workspace) {
                              score(workspace.collator().collate({&block, 1}, places), workspace,
                                    std::span(scores).subspan(begin * targets));
                            });
                          });
    return scores;
  }

  GraphInputs graph_inputs(const input::Records& records) const {
    return layout_.inputs_of(encoder_.encode_all(records, input::Encoder::Form::kRaw));
  }

  std::vector<float> embeddings(std::string_view column, std::span<const std::string_view> ids) {
    if (dim() == 0) throw InputError("the model has no vectors. Train one that is not lr.");
    const int64_t width = model_.table().width();
    std::vector<float> rows(ids.size() * width);
    model_.table().look_up(keys_of(column_of_ids(column), ids), rows);
    std::vector<float> vectors(ids.size() * dim());
    for (size_t i = 0; i < ids.size(); ++i)
      std::copy_n(&rows[i * width], dim(), &vectors[i * dim()]);
    return vectors;
  }

 private:
  void score(const Batch& batch, serving::Workspace& workspace, std::span<float> scores) {
    const Compute compute = workspace.compute();
    const Tensor rows = compute.empty({batch.keys.keys.size(), model_.table().width()});
    model_.table().look_up(batch.keys.keys.host<uint64_t>(), rows.host<float>());

    const BatchSlice all =
        workspace.slicer().cut(batch, rows, 0, batch.rows, /*for_training=*/false);
    Scope scope;
    Tape tape(compute, scope, model_.network().weights(), Precision::kFp32);
    const std::span<const float> outputs =
        model_.network().forward(tape.constant(all.rows), all.batch).values();
    const std::vector<Target>& targets = schema().targets;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!std::isfinite(outputs[i])) {
        throw Diverged("the model gives a score that is not finite. Train it with a smaller --lr.");
      }
      scores[i] = targets[i % targets.size()].score(outputs[i] + model_.recipe().logit_offset);
    }
  }

  const SchemaColumn& column_of_ids(std::string_view column) const {
    std::vector<std::string> names;
    for (const Feature& feature : features_of(schema())) {
      if (feature.has_ids) names.push_back(feature.name);
    }
    const SchemaColumn* found = schema().find(column);
    if (found != nullptr && std::ranges::contains(names, found->name)) return *found;
    throw InputError("the model has no column of IDs named {}. It has {}.{}", quote(column),
                     names.empty() ? "none" : input::quote_some(names), suggest(column, names));
  }

  std::vector<uint64_t> keys_of(const SchemaColumn& column,
                                std::span<const std::string_view> ids) const {
    const uint64_t seed = input::space_seed(schema().spaces(column).back().name);
    const Spelling spelling = column.spelling;
    std::string scratch;
    std::vector<uint64_t> keys(ids.size());
    std::ranges::transform(ids, keys.begin(), [&](std::string_view id) {
      if (column.is_text())
        return input::key_of(input::fold_text(input::trim(id)).value_or(""), seed);
      if (column.kind == SchemaColumn::Kind::kId)
        return input::key_of(input::spell_id(id, spelling, scratch), seed);
      id = input::trim(id);
      const input::Number number =
          input::parse_feature(id, input::DecimalMark::kLikelyPoint, spelling);
      if (number.state > input::Number::State::kMissing) {
        throw InputError("column {} holds integers, and {} is not one.", quote(column.name),
                         quote(id));
      }
      return input::exact_key(id, number, seed);
    });
    return keys;
  }

  TaskPool pool_;
  const ModelCard card_;
  const std::unique_ptr<Backend> backend_ = open_cpu();
  Allocator allocator_;
  DeviceContext context_{*backend_, "compute", allocator_, pool_};
  LoadedModel model_;
  const input::Encoder encoder_;
  const input::GraphLayout layout_;
  serving::WorkspacePool workspaces_;
};

Predictor::Predictor(const std::string& folder, int threads) {
  if (threads < 1) throw InputError("a Predictor needs at least one thread, not {}.", threads);
  loaded_ = std::make_unique<Loaded>(threads, ModelReader(folder), folder);
}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

std::vector<std::string> Predictor::columns() const { return loaded_->columns(); }

std::vector<std::string> Predictor::targets() const {
  const std::vector<Target>& targets = loaded_->schema().targets;
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::name);
  return names;
}

std::vector<float> Predictor::score(std::span<const Column> rows) const {
  return score(serving::ColumnRecords(rows, loaded_->schema()));
}

std::vector<float> Predictor::score(const input::Records& rows) const {
  return loaded_->score(rows);
}

GraphInputs Predictor::encode(std::span<const Column> rows) const {
  return encode(serving::ColumnRecords(rows, loaded_->schema()));
}

GraphInputs Predictor::encode(const input::Records& rows) const {
  return loaded_->graph_inputs(rows);
}

int64_t Predictor::dim() const { return loaded_->dim(); }

std::vector<float> Predictor::embeddings(std::string_view column,
                                         std::span<const std::string_view> ids) const {
  return loaded_->embeddings(column, ids);
}

}  // namespace spate
