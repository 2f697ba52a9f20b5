// The inspect command.

#include <filesystem>

#include "spate/job/commands.h"
#include "spate/job/reporting/summary.h"
#include "spate/job/run/open.h"

namespace spate {
namespace {

ModelSummary summarise_model(const std::string& folder, Runtime& runtime,
                             const std::stop_token& stop) {
  const ModelReader model(folder);
  model.verify(runtime.pool(), stop);
  return summarise(model, folder, runtime.allocator());
}

// Someone is waiting for the answer, and the server is not about to start.
ServerStatus inspect_server(const Address& address, const Options& options, Observer& observer) {
  const ClientOptions client = {.security = options.security,
                                .retries = {.failures = 1, .seconds = 3},
                                .stop = observer.stop_token()};
  return Servers({address}, client).inspect(0);
}

}  // namespace

Result inspect(const Settings& settings, Observer& observer) {
  const Options options = settings.options();
  if (std::error_code absent;
      options.data.size() == 1 && !std::filesystem::exists(options.data.front(), absent)) {
    if (const auto address = Address::parse(options.data.front()))
      return inspect_server(*address, options, observer);
  }
  Runtime runtime(options);
  if (options.data.size() == 1 && is_model_folder(options.data.front())) {
    return summarise_model(options.data.front(), runtime, observer.stop_token());
  }
  Dataset data = open_dataset(options.data, options.input, runtime, observer, alone());
  Schema schema = data.infer_schema(LabelNeed::kOptional);
  return DataSummary{.schema = std::move(schema), .rows = data.rows()};
}

}  // namespace spate
