// The export command.

#include "spate/io/onnx/export.h"

#include "spate/job/commands.h"
#include "spate/job/run/out_path.h"
#include "spate/job/run/runtime.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"

namespace spate {

ExportResult export_model(const std::string& model, const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  if (options.onnx.empty()) throw InputError("export needs --onnx, the file to write.");
  const ModelReader saved(model);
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
