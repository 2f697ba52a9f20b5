// Results as people read them.

#include "spate/base/text.h"

#include <fmt/ranges.h>

#include <cmath>

#include "spate/io/output/row_writer.h"
#include "spate/job/results.h"
#include "spate/report/figures.h"

namespace spate {
namespace {

std::string figure(std::optional<double> value, int digits = 4) {
  return value ? fmt::format("{:.{}f}", *value, digits) : "undefined";
}

std::string line(std::string_view heading, std::string_view text) {
  return fmt::format("{:<12}{}\n", heading, text);
}

std::string skipped(int64_t bad_rows) {
  return bad_rows == 0 ? "" : line("Skipped", counted(bad_rows, "bad row"));
}

std::string_view measured_on(Validation validation) {
  switch (validation) {
    case Validation::kHeldOut:
      return " held out";
    case Validation::kFiles:
      return "";
    case Validation::kProgressive:
      return ", each scored before it was trained on";
  }
  return {};
}

std::string training_lines(const TrainResult& result) {
  const KeptModel& kept = result.kept;
  std::string text = line("Trained", work_of(result));
  text += skipped(result.bad_rows);
  if (const auto& live = result.live) {
    text += line("Published", counted(live->updates, "update"));
    if (live->rejected_rows > 0)
      text += line("Left out", counted(live->rejected_rows, "row") + " that looked broken");
  }
  if (kept.pass != result.passes) text += line("Kept", fmt::format("pass {}, the best", kept.pass));
  if (kept.quality.rows > 0) {
    text += line("Validation", fmt::format("{} on {}", kept.quality, validation_of(kept)));
  }
  return text + line("Table", fmt::format("{}, {}", counted(kept.table_rows, "embedding"),
                                          format_bytes(kept.table_bytes)));
}

std::string cluster_lines(const TrainResult& result) {
  std::string text;
  if (result.ranks > 1) {
    text += line("Ranks", fmt::format("{}, waiting for each other {:.0f}% of the time",
                                      result.ranks, 100 * result.rank_wait_share));
  }
  if (result.servers > 0) text += line("Servers", format_count(result.servers));
  if (result.windows_retrained > 0) {
    text += line("Retrained", counted(result.windows_retrained, "window") + " that a server lost");
  }
  if (const auto& async = result.async) {
    text += line("This worker", counted(async->worker_rows, "row"));
    text +=
        line("Staleness", fmt::format("{:.1f} updates on average, and {} at most",
                                      async->mean_staleness, format_count(async->max_staleness)));
    if (async->leased_again > 0) text += line("Given again", counted(async->leased_again, "lease"));
  }
  if (text.empty()) return text;
  return text + line("Sent", fmt::format("{} for dense weights, {} for the table's rows",
                                         format_bytes(result.dense_bytes_sent),
                                         format_bytes(result.sparse_bytes_sent)));
}

std::string text_of(const TrainResult& result) {
  std::string peaks = format_bytes(result.peak_rss_bytes) + " resident";
  for (const auto& [place, bytes] : result.peak_bytes) {
    peaks += fmt::format("; {} {} of {} reserved", place, format_bytes(bytes),
                         format_bytes(result.reserved_bytes.at(place)));
  }
  return training_lines(result) + line("Peak memory", peaks) +
         line("Input wait", fmt::format("{:.0f}% of the time", 100 * result.input_wait_share)) +
         cluster_lines(result) + line("Model", result.model);
}

std::string wide_line(std::string_view heading, std::string_view text) {
  return fmt::format("{:<20}{}\n", heading, text);
}

std::string target_lines(const EvalResult& result, size_t target) {
  std::string text;
  if (target_count(result.quality) > 1)
    text += "\n" + wide_line("Target", printable(of_target(result.quality, target).target));
  for (const auto& [title, value, baseline, remark] : report::readings_of(result, target)) {
    std::string shown = value.text;
    if (!value.aside.empty()) shown += fmt::format(" against {} ({})", baseline, value.aside);
    text += wide_line(title, remark.empty() ? shown : fmt::format("{}; {}", shown, remark));
  }
  for (size_t i = 0; i < result.slicings.size(); ++i)
    text += "\n" + as_text(report::slice_grid(result, i, target));
  return text;
}

std::string text_of(const EvalResult& result) {
  std::string text =
      wide_line(result.quality.recall ? "Users" : "Rows", format_count(result.quality.rows));
  if (result.bad_rows > 0) text += wide_line("Skipped", counted(result.bad_rows, "bad row"));
  if (result.baseline) text += wide_line("Baseline", result.baseline->model);
  for (size_t target = 0; target < target_count(result.quality); ++target)
    text += target_lines(result, target);
  if (!result.columns.empty()) {
    text +=
        "\n" + as_text(report::coverage_grid(result.columns, result.coverage, &result.in_training));
  }
  return result.report.empty() ? text : text + "\n" + wide_line("Report", result.report);
}

std::string text_of(const PredictResult& result) {
  if (is_standard_output(result.out)) return {};
  return line("Scores", fmt::format("{} in {}", counted(result.rows, "row"), result.out)) +
         skipped(result.bad_rows);
}

std::string text_of(const RecommendResult& result) {
  if (is_standard_output(result.out)) return {};
  std::string text =
      line("Lists", fmt::format("{} in {}", counted(result.users, "user"), result.out));
  if (result.popular_users > 0) {
    text += line("Popular", fmt::format("items for {} with no item that the model knows",
                                        counted(result.popular_users, "user")));
  }
  return text + skipped(result.bad_rows);
}

std::string text_of(const ExportResult& result) {
  std::string vectors =
      result.out.empty()
          ? ""
          : line("Vectors", fmt::format("{} in {}", format_count(result.vectors), result.out));
  if (result.onnx.empty()) return vectors;
  const std::string& data = result.external_data;
  return vectors +
         line("Exported",
              fmt::format("{}, {} with a table of {}", result.onnx, format_bytes(result.bytes),
                          counted(result.table_rows, "embedding"))) +
         (data.empty() ? "" : line("Weights", data + ", which must stay beside it"));
}

std::string text_of(const RollbackResult& result) {
  return line("Restored", fmt::format("{} in {}", result.digest, result.model)) +
         line("Withdrawn", result.withdrawn + ", which is kept as the previous model") +
         (result.dropped_checkpoint ? line("Dropped", "a checkpoint that continued it") : "");
}

std::string text_of(const DataSummary& data) {
  return data.schema.describe() + (data.rows ? "\n" + line("Rows", format_count(*data.rows)) : "");
}

std::string field_table(const std::vector<ModelSummary::Field>& fields) {
  report::Grid grid = {.header = {"field", "embeddings", "bytes"}};
  for (const auto& [name, rows, bytes] : fields)
    grid.rows.push_back({{{printable(name)}, {format_count(rows)}, {format_bytes(bytes)}}});
  return as_text(grid);
}

std::string previous_line(const PreviousModel& model) {
  return line("Previous", fmt::format("{}, {}, which {}", model.digest, format_bytes(model.bytes),
                                      model.withdrawn ? "a rollback withdrew"
                                                      : "spate rollback would put back"));
}

std::string text_of(const ModelSummary& summary) {
  return summary.schema.describe() + "\n" + field_table(summary.fields) + "\n" +
         line("Model", shape_of(summary)) + training_lines(summary.training) +
         line("On disk", format_bytes(summary.bytes_on_disk)) +
         line("Digest", summary.training.kept.digest) +
         summary.previous.transform(previous_line).value_or("");
}

std::string state_of(const JobStatus& job) {
  const std::string rows = counted(job.total.rows, "row");
  const std::string pass = job.final ? "the final pass" : fmt::format("pass {}", job.pass + 1);
  switch (job.phase) {
    case JobStatus::Phase::kSetUp:
      return "being set up";
    case JobStatus::Phase::kTrain:
      return fmt::format("{:.0f}% through {}, after {}", 100 * job.share, pass, rows);
    case JobStatus::Phase::kClose:
      return fmt::format("{} {}, after {}", job.final ? "saving" : "validating", pass, rows);
    case JobStatus::Phase::kRewind:
      return fmt::format("going back to pass {}, after {}", job.kept.progress.pass + 1, rows);
    case JobStatus::Phase::kFinished:
      break;
  }
  return "finished, after " + rows;
}

std::string text_of(const ServerStatus& server) {
  const auto whole = [](double rate) { return format_count(std::llround(rate)); };
  const std::optional<Part>& part = server.part;
  std::string text = line("Server", part ? fmt::format("{}, number {} of {}", server.address,
                                                       part->index + 1, part->count)
                                         : server.address + ", with no job");
  if (server.job_status) text += line("Job", state_of(*server.job_status));
  if (part) {
    text += line("Steps", fmt::format("{}, of which {} are saved", format_count(server.steps),
                                      format_count(server.saved_steps.value_or(0))));
  }
  text += line("Table", fmt::format("{}, {}", counted(server.table_rows, "embedding"),
                                    format_bytes(server.table_bytes)));
  text += line("Memory", fmt::format("{} of {}", format_bytes(server.memory_bytes),
                                     format_bytes(server.max_memory_bytes)));
  text += line("Each second",
               fmt::format("{} requests, {} keys pulled, {} pushed", whole(server.rates.requests),
                           whole(server.rates.keys_pulled), whole(server.rates.keys_pushed)));
  text += line("Workers", format_count(std::ssize(server.workers)));
  for (const auto& [name, seconds_silent, requests] : server.workers) {
    text += line("", fmt::format("{}: {}, the last {:.1f} s ago", printable(name),
                                 counted(requests, "request"), seconds_silent));
  }
  return text;
}

std::string text_of(const SynthResult& result) {
  if (is_standard_output(result.out)) return {};
  return line("Made", fmt::format("{} in {}, with the label \"clicked\"",
                                  counted(result.rows, "row"), result.out)) +
         line("Best AUC", figure(result.best_auc));
}

std::string text_of(const DemoResult& demo) {
  const std::string& model = demo.training.model;
  return text_of(demo.training) +
         line("Test AUC",
              fmt::format("{}, where the best that this log allows is {}",
                          figure(demo.test.quality.auc), figure(demo.test_file.best_auc))) +
         fmt::format(
             "\nThe same by hand, and then a score for each row:\n"
             "  spate train {0} --label clicked --out {1}\n"
             "  spate eval {1} {2}\n"
             "  spate predict {1} {2} --keep user,item --out scores.csv\n",
             shell_word(demo.train_file), shell_word(model), shell_word(demo.test_file.out)) +
         "\nA recommender, from events that have no label:\n" + training_lines(demo.recommender) +
         fmt::format(
             "\nThe same by hand, and then a list for each user:\n"
             "  spate train {0} --user user --item item --time time --out {1}\n"
             "  spate recommend {1} {0} --out lists.csv\n",
             shell_word(demo.events_file), shell_word(demo.recommender.model));
}

}  // namespace

std::string shape_of(const ModelSummary& model) {
  const Options options = model.options.options();
  const Model& kind = find_model(options.model);
  std::string shape = options.model;
  if (options.members > 1) shape += fmt::format(", an ensemble of {}", *options.members);
  if (kind.uses_vectors) shape += fmt::format(", embeddings of {}", options.dim);
  if (kind.uses_hidden) shape += fmt::format(", MLP {}", fmt::join(options.hidden, ","));
  return fmt::format("{}, {}", shape, counted(model.dense_weights, "dense weight"));
}

std::string work_of(const TrainResult& result) {
  return fmt::format(
      "{}{} in {:.1f} s ({} seen, {} rows/s)", counted(result.passes, "pass", "passes"),
      result.input_rows > 0 ? " over " + counted(result.input_rows, "row") : "", result.seconds,
      counted(result.rows, "row"), format_count(std::llround(result.rows_per_second())));
}

std::string validation_of(const KeptModel& kept) {
  return fmt::format("{}{}{}", report::counted_in(kept.quality), measured_on(kept.validation),
                     kept.time.empty() ? "" : ", forward in time by " + quote(kept.time));
}

std::string format_as(const Quality& quality) {
  if (quality.recall) {
    return fmt::format("recall at {} {} (the most popular items {}), NDCG {}, coverage {}",
                       quality.top, figure(quality.recall), figure(quality.popular_recall),
                       figure(quality.ndcg), figure(quality.coverage, 3));
  }
  if (quality.top > 0) return fmt::format("NDCG at {} {}", quality.top, figure(quality.ndcg));
  const auto figures = [](const Quality& one) {
    if (one.rmse) return fmt::format("RMSE {:.5g}, R² {}", *one.rmse, figure(one.r2));
    return fmt::format("AUC {}, log loss {}, calibration {}", figure(one.auc), figure(one.logloss),
                       figure(one.calibration, 3));
  };
  if (quality.others.empty()) return figures(quality);
  std::string text = fmt::format("{}: {}", printable(quality.target), figures(quality));
  for (const Quality& other : quality.others)
    text += fmt::format("; {}: {}", printable(other.target), figures(other));
  return text;
}

std::string as_text(const Result& result) {
  return std::visit([](const auto& shown) { return text_of(shown); }, result);
}

}  // namespace spate
