// The commands. Their results cross as the JSON that the command line prints.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/arrays.h"
#include "python/native/watcher.h"
#include "spate/job/commands.h"
#include "spate/parts/loader.h"

namespace spate::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

template <class Run>
auto watched(const Callbacks& callbacks, Run command) {
  std::optional<std::invoke_result_t<Run, Observer&>> result;
  watch(callbacks, [&](Observer& observer) { result.emplace(command(observer)); });
  return *std::move(result);
}

template <auto kCommand>
std::string on_data(const Settings& settings, const Callbacks& callbacks) {
  return as_json(
      watched(callbacks, [&](Observer& observer) { return kCommand(settings, observer); }));
}

template <auto kCommand>
std::string on_model(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  return as_json(watched(
      callbacks, [&](Observer& observer) { return kCommand(model, settings, observer, alone()); }));
}

// For a command that takes no ranks.
template <auto kCommand>
std::string on_folder(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  return as_json(
      watched(callbacks, [&](Observer& observer) { return kCommand(model, settings, observer); }));
}

TrainResult train_alone(const Settings& settings, Observer& observer) {
  return train(settings, observer);
}

Array scores(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  Scores found = watched(
      callbacks, [&](Observer& observer) { return predict_in_memory(model, settings, observer); });
  return array_of_scores(std::move(found.values), found.targets);
}

// Its two columns of IDs, each as its name, whether they are integers, and the IDs; then the ranks
// and the scores.
nb::tuple columns_of(ListRows rows) {
  const auto ids_of = [](const IdColumn& column) {
    nb::list ids;
    for (const std::string& id : column.ids) ids.append(nb::bytes(id.data(), id.size()));
    return nb::make_tuple(nb::bytes(column.name.data(), column.name.size()), column.integers, ids);
  };
  return nb::make_tuple(ids_of(rows.owners), ids_of(rows.items), array_of(std::move(rows.ranks)),
                        array_of(std::move(rows.scores)));
}

nb::tuple lists(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  return columns_of(watched(callbacks, [&](Observer& observer) {
    return recommend_in_memory(model, settings, observer);
  }));
}

nb::tuple similar(const Path& model, const std::vector<std::string>& ids, const Settings& settings,
                  const Callbacks& callbacks) {
  return columns_of(watched(callbacks, [&](Observer& observer) {
    return similar_items(model, ids, settings, observer);
  }));
}

Arrays encode(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  GraphInputs inputs = watched(
      callbacks, [&](Observer& observer) { return encode_rows(model, settings, observer); });
  Arrays arrays = {
      {"keys", array_of(std::move(inputs.keys))},
      {"offsets", array_of(std::move(inputs.offsets))},
      {"numbers", array_of(std::move(inputs.numbers), {inputs.rows, inputs.numbers_per_row})}};
  if (inputs.weights) arrays["weights"] = array_of(*std::move(inputs.weights));
  return arrays;
}

void serve_folder(const Path& model, const Settings& settings, const Callbacks& callbacks) {
  watch(callbacks, [&](Observer& observer) { serve_model(model, settings, observer); });
}

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("train", on_data<train_alone>, "settings"_a, "audience"_a);
  module.def("inspect", on_data<inspect>, "settings"_a, "audience"_a);
  module.def("eval", on_model<eval>, "model"_a, "settings"_a, "audience"_a);
  module.def("predict", on_model<predict>, "model"_a, "settings"_a, "audience"_a);
  module.def("scores", scores, "model"_a, "settings"_a, "audience"_a);
  module.def("recommend", on_folder<recommend>, "model"_a, "settings"_a, "audience"_a);
  module.def("lists", lists, "model"_a, "settings"_a, "audience"_a);
  module.def("similar", similar, "model"_a, "ids"_a, "settings"_a, "audience"_a);
  module.def("encode", encode, "model"_a, "settings"_a, "audience"_a);
  module.def("export", on_folder<export_model>, "model"_a, "settings"_a, "audience"_a);
  module.def("rollback", on_folder<rollback>, "model"_a, "settings"_a, "audience"_a);
  module.def("serve", serve_folder, "model"_a, "settings"_a, "audience"_a);
}

}  // namespace spate::python
