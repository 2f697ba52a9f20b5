// The export command.

#include "spate/io/onnx/export.h"

#include "spate/job/commands.h"
#include "spate/job/run/out_path.h"
#include "spate/saved/loaded_model.h"

namespace spate {

ExportResult export_model(const std::string& model, const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  if (options.onnx.empty()) throw InputError("export needs --onnx, the file to write.");
  const ModelReader saved(model);
  refuse_to_write_in_model("--onnx", options.onnx, saved);
  OnnxFiles files(options.onnx, options.external_from, observer.stop_token());

  TaskPool pool(options.threads > 0 ? options.threads : available_cores());
  LoadedModel finished(saved, model, pool, observer.stop_token());
  const OnnxFiles::Written written = export_onnx({.schema = finished.schema(),
                                                  .network = finished.network(),
                                                  .table = finished.table(),
                                                  .logit_offset = finished.logit_offset(),
                                                  .digest = finished.card().result.kept.digest},
                                                 files);
  return {.onnx = options.onnx,
          .external_data = written.external_data,
          .bytes = written.bytes,
          .table_rows = finished.table().rows()};
}

}  // namespace spate
