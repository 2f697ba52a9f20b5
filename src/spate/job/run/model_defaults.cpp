#include "spate/job/run/model_defaults.h"

#include "spate/assess/crosses.h"
#include "spate/job/run/open.h"
#include "spate/models/model.h"

namespace spate {
namespace {

const char* default_model(const Schema& schema, int format) {
  // Beyond this, the pairs of fields would take longer than all the rest.
  constexpr int64_t kMostPairedFields = 100;
  if (schema.targets.size() > 1) return "mmoe";
  if (ranks_by_numbers(schema)) return "mlp";
  return format > 1 && schema.fields() <= kMostPairedFields ? "deepfwfm" : "deepfm";
}

// Embeddings do as well once there are enough rows. Counts know nothing of a row's weight, take
// room from the IDs in a table with a cap, and would show a row the label of its copy.
bool counts_pay(Dataset& data, const Schema& schema, const Options& options) {
  return find_model(options.model).uses_counts && data.can_reread() &&
         *data.rows() <= kMostRowsOfASmallInput && options.table.max_bytes == 0 &&
         schema.fields() > 0 && !schema.targets.front().is_regression() &&
         schema.find(SchemaColumn::Kind::kWeight) == nullptr && !data.has_copies(schema);
}

}  // namespace

bool ranks_by_numbers(const Schema& schema) {
  return schema.ranks() && schema.find(SchemaColumn::Kind::kId) == nullptr;
}

void choose_model(const Schema& schema, int format, Options& options) {
  const bool several = schema.targets.size() > 1;
  if (options.model.empty()) options.model = default_model(schema, format);
  const Model& model = find_model(options.model);
  if (model.user_tower != nullptr)
    throw InputError("{} is a recommender, which takes --user and --item and no label.",
                     model.name);
  if (several && !model.many_targets) {
    throw InputError("{} predicts one column. For several, use --model mmoe.", model.name);
  }
  if (several && options.has_counts())
    throw InputError("--counts is for a model that predicts one column. Leave it out.");
  if (several && options.wide)
    throw InputError("--wide is for a model that predicts one column. Leave it out.");
  if (options.negative_rate != 1 && (several || schema.targets.front().is_regression())) {
    throw InputError(
        "--negative-rate corrects the scores of one label. For other targets, give the kept "
        "negative rows a --weight.");
  }
  if (model.uses_histories && schema.histories().empty()) {
    throw InputError(
        "{} needs a list and a single ID that share a namespace, as in --list 'history:|' --share "
        "item,history.",
        model.name);
  }
}

void choose_counts(Dataset& data, int format, Schema& schema, Options& options) {
  if (options.counts.empty() && format > 1 && counts_pay(data, schema, options))
    options.counts = "pairs";
  schema.crosses.clear();
  if (options.counts != "pairs") return;
  const IdSample sample(*data.sample_rows(schema, kScoringBatch), schema);
  schema.crosses = choose_crosses(sample, schema, data.rows().value_or(sample.rows()));
}

// What a small input teaches depends much on the first weights. But wider rows would leave room for
// fewer IDs in a table with a cap.
int default_members(const Options& options, std::optional<int64_t> passes, int64_t rows) {
  if (options.table.max_bytes > 0 || !find_model(options.model).uses_hidden || passes ||
      rows > kMostRowsOfASmallInput)
    return 1;
  return options.has_counts() ? 2 : 4;
}

}  // namespace spate
