// The JSON of results and of metrics.jsonl. Keys are a promise: add, but never rename or remove.

#include <nlohmann/json.hpp>

#include "spate/job/results.h"
#include "spate/report/journal.h"
#include "spate/saved/quality_json.h"

namespace spate {

using Json = nlohmann::json;

namespace {

Json json_of(const TrainResult& result) {
  Json json = result;
  json["model"] = result.model;
  return json;
}

// Adds keys to each target's figures, wherever json_of_quality() has put them.
void add_to_targets(Json& json, FunctionRef<Json(size_t target)> keys_of) {
  json.update(keys_of(0));
  if (!json.contains("targets")) return;
  for (size_t target = 0; Json& figures : json["targets"]) figures.update(keys_of(target++));
}

void add_importance(Json& json, const SampleFindings& findings) {
  json["importance_rows"] = findings.rows;
  add_to_targets(json, [&](size_t target) {
    Json columns = Json::object();
    for (const auto& [name, importance] : findings.targets.at(target).columns)
      columns[name] = {{"rise", importance.rise}, {"error", importance.error}};
    return Json{{"importance", columns}};
  });
}

Json json_of(const Assessment& found) {
  Json json = json_of_quality(found.quality, "rows");
  if (!found.grouped.empty()) {
    add_to_targets(json, [&](size_t target) {
      const auto& [auc, groups, sampled_share] = found.grouped[target];
      return Json{
          {"grouped_auc", or_null(auc)}, {"groups", groups}, {"groups_sampled", sampled_share}};
    });
  }
  for (const auto& [column, slices] : found.slicings) {
    Json& list = json["slices"][column] = Json::array();
    for (const auto& [value, quality] : slices) {
      list.push_back(json_of_quality(quality, "rows"));
      list.back()["value"] = or_null(value);
    }
  }
  return json;
}

Json json_of(const EvalResult& result) {
  Json json = json_of(static_cast<const Assessment&>(result));
  json["bad_rows"] = result.bad_rows;
  for (const std::string& column : result.columns) {
    const auto share = [&](const ColumnShares& shares) {
      return shares.contains(column) ? Json(shares.at(column)) : Json();
    };
    json["columns"][column] = {{"missing", share(result.coverage.missing)},
                               {"unseen", share(result.coverage.unseen)},
                               {"training_missing", share(result.in_training.missing)},
                               {"training_unseen", share(result.in_training.unseen)}};
  }
  if (result.baseline) {
    json["baseline"] = json_of(*result.baseline);
    json["baseline"]["model"] = result.baseline->model;
  }
  if (result.findings) add_importance(json, *result.findings);
  if (!result.report.empty()) json["report"] = result.report;
  return json;
}

Json json_of(const PredictResult& result) {
  return {{"out", result.out}, {"rows", result.rows}, {"bad_rows", result.bad_rows}};
}

Json json_of(const RecommendResult& result) {
  return {{"out", result.out},
          {"users", result.users},
          {"popular_users", result.popular_users},
          {"rows", result.rows},
          {"bad_rows", result.bad_rows}};
}

Json json_of(const ExportResult& result) {
  Json json = Json::object();
  if (!result.out.empty()) json = {{"out", result.out}, {"vectors", result.vectors}};
  if (result.onnx.empty()) return json;
  json.update(
      {{"onnx", result.onnx},
       {"external_data", result.external_data.empty() ? Json() : Json(result.external_data)},
       {"bytes", result.bytes},
       {"table_rows", result.table_rows}});
  return json;
}

Json json_of(const RollbackResult& result) {
  return {{"model", result.model},
          {"digest", result.digest},
          {"withdrawn", result.withdrawn},
          {"dropped_checkpoint", result.dropped_checkpoint}};
}

Json json_of(const DataSummary& data) {
  return {{"rows", or_null(data.rows)}, {"schema", data.schema}};
}

Json json_of(const PreviousModel& model) {
  return {{"digest", model.digest}, {"bytes_on_disk", model.bytes}, {"withdrawn", model.withdrawn}};
}

Json json_of(const ModelSummary& model) {
  Json fields = Json::array();
  for (const ModelSummary::Field& field : model.fields) {
    fields.push_back({{"name", field.name}, {"rows", field.rows}, {"bytes", field.bytes}});
  }
  return {{"schema", model.schema},
          {"options", model.options},
          {"training", model.training},
          {"fields", fields},
          {"table_rows", model.training.kept.table_rows},
          {"table_bytes", model.training.kept.table_bytes},
          {"dense_weights", model.dense_weights},
          {"bytes_on_disk", model.bytes_on_disk},
          {"previous", model.previous ? json_of(*model.previous) : Json()}};
}

Json json_of(const JobStatus& job) {
  constexpr std::array kPhases = {"setting_up", "training", "validating", "finished", "rewinding"};
  return {{"phase", kPhases.at(static_cast<size_t>(job.phase))},
          {"passes", job.pass},
          {"share_of_pass", job.share},
          {"rows", job.total.rows},
          {"mean_staleness", job.total.staleness.mean()},
          {"leased_again", job.leased_again}};
}

Json json_of(const ServerStatus& server) {
  Json workers = Json::array();
  for (const auto& [name, seconds_silent, requests] : server.workers) {
    workers.push_back({{"name", name}, {"seconds_silent", seconds_silent}, {"requests", requests}});
  }
  return {{"address", server.address},
          {"server", server.part ? Json(server.part->index + 1) : Json()},
          {"servers", server.part ? Json(server.part->count) : Json()},
          {"steps", server.steps},
          {"saved_steps", or_null(server.saved_steps)},
          {"table_rows", server.table_rows},
          {"table_bytes", server.table_bytes},
          {"memory_bytes", server.memory_bytes},
          {"max_memory_bytes", server.max_memory_bytes},
          {"requests_per_second", server.rates.requests},
          {"keys_pulled_per_second", server.rates.keys_pulled},
          {"keys_pushed_per_second", server.rates.keys_pushed},
          {"workers", workers},
          {"job", server.job_status ? json_of(*server.job_status) : Json()}};
}

Json json_of(const SynthResult& result) {
  return {{"out", result.out}, {"rows", result.rows}, {"best_auc", or_null(result.best_auc)}};
}

Json json_of(const DemoResult& demo) {
  Json json = json_of(demo.test);
  json.update({{"best_auc", or_null(demo.test_file.best_auc)},
               {"train_file", demo.train_file},
               {"test_file", demo.test_file.out},
               {"training", json_of(demo.training)},
               {"events_file", demo.events_file},
               {"recommender", json_of(demo.recommender)}});
  return json;
}

std::string line_of(const Json& json) {
  // A path need not be UTF-8.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string as_json(const Result& result) {
  return line_of(std::visit([](const auto& shown) { return json_of(shown); }, result));
}

std::string as_json_lines(const ModelSummary& model, const report::Journal& journal,
                          const std::optional<SampleFindings>& findings) {
  std::string text =
      line_of({{"event", "start"}, {"format", "spate-metrics"}, {"options", model.options}});
  auto stretch = journal.stretches().begin();
  const auto add_steps_up_to = [&](int64_t rows) {
    for (; stretch != journal.stretches().end() && stretch->rows <= rows; ++stretch) {
      text += line_of({{"event", "steps"},
                       {"pass", stretch->pass},
                       {"rows", stretch->rows},
                       {"seconds", stretch->seconds},
                       {"loss", stretch->loss}});
    }
  };
  for (const auto& [pass, rows, seconds, loss, quality, best] : journal.passes()) {
    add_steps_up_to(rows);
    Json json = json_of_quality(quality, "valid_rows");
    json.update({{"event", "pass"},
                 {"pass", pass},
                 {"rows", rows},
                 {"seconds", seconds},
                 {"loss", loss},
                 {"best", best}});
    text += line_of(json);
  }
  add_steps_up_to(INT64_MAX);

  Json end = json_of(model.training);
  end["event"] = "end";
  for (size_t phase = 0; phase < report::Journal::kPhases; ++phase)
    end["seconds_by_phase"][report::Journal::kPhaseNames[phase]] = journal.spent()[phase];
  if (findings) add_importance(end, *findings);
  return text + line_of(end);
}

}  // namespace spate
