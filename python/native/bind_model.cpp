// What a Python model holds: its open files and, once it has been asked for scores, its Predictor.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>

#include "python/native/arrays.h"
#include "python/native/fork.h"
#include "python/native/watcher.h"
#include "spate/base/escape.h"
#include "spate/inference/json_reader.h"
#include "spate/io/model/model_writer.h"
#include "spate/parts/small_tables.h"
#include "spate/serve/model_slot.h"

namespace spate::python {
namespace {

using namespace nb::literals;
using serving::ModelSlot;

std::string describe(const ModelReader& model) {
  return ModelCard::described_by(model, model.folder())
      .json()
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void copy(const ModelReader& model, const std::filesystem::path& to) {
  JobThread thread;
  thread.run([&] {
    TaskPool pool(available_cores());
    copy_model(model, to, "the path", pool, thread.stop_token());
  });
}

// It never takes up another model.
std::unique_ptr<ModelSlot> load(const ModelReader& model) {
  auto slot = std::make_unique<ModelSlot>(model.folder(), /*threads=*/1);
  JobThread thread;
  thread.run([&] { slot->take_up(model, thread.stop_token()); });
  return slot;
}

// Runs without the GIL, on a request in the JSON of the inference server.
template <class Answer>
auto answer_request(const ModelSlot& slot, std::string request, const Answer& answer) {
  const BetweenForks released;
  const size_t bytes = request.size();
  request.resize(bytes + serving::kJsonPadding);
  const auto model = slot.current();
  serving::JsonReader json;
  serving::RequestRows rows;
  rows.start(*model, /*limited=*/false);
  return answer(std::string_view(request).substr(0, bytes), json, rows);
}

Array score_request(const ModelSlot& slot, std::string request) {
  std::vector<float> scores =
      answer_request(slot, std::move(request), [](std::string_view text, auto& json, auto& rows) {
        return rows.model().score(rows.finish(json.read_rows(text, rows)));
      });
  return array_of_scores(std::move(scores), std::ssize(slot.current()->schema().targets));
}

std::pair<std::vector<std::string>, Array> recommend_request(const ModelSlot& slot,
                                                             std::string request) {
  Recommendations list =
      answer_request(slot, std::move(request), [](std::string_view text, auto& json, auto& rows) {
        const serving::ListRequest wanted = json.read_history(text, rows);
        serving::ColumnRecords events = rows.finish(wanted.events);
        return rows.model().recommend(events, wanted.top.value_or(kUsualTop), wanted.repeat);
      });
  return {std::move(list.items), array_of(std::move(list.scores))};
}

// With its notices.
std::optional<std::pair<Array, std::vector<std::string>>> score_table(const ModelSlot& slot,
                                                                      const Settings& settings) {
  std::vector<std::string> notices;
  std::optional<Scores> scores = [&] {
    const BetweenForks released;
    return score_small_table(*slot.current(), settings, [&](std::string_view notice) {
      notices.push_back(escape_controls(notice));
    });
  }();
  if (!scores) return std::nullopt;
  return std::pair(array_of_scores(std::move(scores->values), scores->targets), std::move(notices));
}

Array embeddings(const ModelSlot& slot, const std::string& column,
                 const std::vector<std::string>& ids) {
  std::vector<float> vectors;
  {
    const BetweenForks released;
    vectors =
        slot.current()->embeddings(column, std::vector<std::string_view>(ids.begin(), ids.end()));
  }
  return array_of(std::move(vectors), {std::ssize(ids), slot.current()->dim()});
}

std::vector<std::string> columns_of_lists(const ModelSlot& slot) {
  const auto model = slot.current();
  std::vector<std::string> names;
  for (const SchemaColumn& column : model->schema().columns) {
    if ((column.is_list() && !column.is_text()) || column.scales.size() > 1)
      names.push_back(column.name);
  }
  return names;
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<ModelSlot>(module, "Predictor")
      .def("score", score_request, "request"_a)
      .def("recommend", recommend_request, "request"_a)
      .def("score_table", score_table, "settings"_a)
      .def("embeddings", embeddings, "column"_a, "ids"_a)
      .def("columns_of_lists", columns_of_lists);
  nb::class_<ModelReader>(module, "SavedModel")
      .def(nb::init<std::filesystem::path>(), "folder"_a)
      .def("describe", describe)
      .def("copy", copy, "to"_a)
      .def("load", load)
      .def(
          "give_to",
          [](const ModelReader& model, Settings& settings) {
            settings.give_model(std::make_shared<const ModelReader>(model));
          },
          "settings"_a);
}

}  // namespace spate::python
