// The export command.

#include "spate/io/onnx/export.h"

#include "spate/job/commands.h"
#include "spate/job/recommend/tower_export.h"
#include "spate/job/run/out_path.h"
#include "spate/job/run/runtime.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"

namespace spate {
namespace {

ExportResult export_recommender(const std::string& model, const Settings& settings,
                                Observer& observer) {
  LoadedRecommender loaded(model, settings, observer);
  const Options& options = loaded.options();
  ExportResult result = {.onnx = options.onnx, .out = options.out};
  if (!options.vectors.empty()) {
    refuse_to_write_in_data("--out", options.out, options.data);
    refuse_to_write_in_model("--out", options.out, loaded.saved());
    result.vectors = export_vectors(loaded, observer);
  }
  if (options.onnx.empty()) return result;
  refuse_to_write_in_model("--onnx", options.onnx, loaded.saved());
  OnnxFiles files(options.onnx, options.external_from, observer.stop_token());
  const ExportedTower tower = export_user_tower(loaded, files, observer.stop_token());
  result.external_data = tower.files.external_data;
  result.bytes = tower.files.bytes;
  result.table_rows = tower.table_rows;
  return result;
}

}  // namespace

ExportResult export_model(const std::string& model, const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  if (options.onnx.empty() && options.vectors.empty())
    throw InputError("export needs --onnx, the file to write, or --vectors and --out.");
  if (options.vectors.empty() ? !options.out.empty() || !options.data.empty()
                              : is_standard_output(options.out))
    throw InputError("--vectors goes with --out, a .parquet file, and only it takes events.");
  if (!options.vectors.empty() || is_recommender(model, settings))
    return export_recommender(model, settings, observer);
  const ModelReader saved = open_model(model, settings);
  refuse_to_write_in_model("--onnx", options.onnx, saved);
  OnnxFiles files(options.onnx, options.external_from, observer.stop_token());

  const ModelCard card = ModelCard::of(saved, model);
  Runtime runtime(options);
  LoadedModel loaded(card.recipe(), saved.dense(runtime.allocator()), runtime.compute(),
                     runtime.pool());
  loaded.load_rows(saved, observer.stop_token());
  const OnnxFiles::Written written = export_onnx({.schema = card.schema,
                                                  .network = loaded.network(),
                                                  .table = loaded.table(),
                                                  .logit_offset = loaded.recipe().logit_offset,
                                                  .digest = card.result.kept.digest},
                                                 files);
  return {.onnx = options.onnx,
          .external_data = written.external_data,
          .bytes = written.bytes,
          .table_rows = loaded.table().rows()};
}

}  // namespace spate
