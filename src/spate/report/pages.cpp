#include "spate/report/pages.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/report/chart.h"
#include "spate/report/figures.h"

namespace spate::report {
namespace {

using Ink = Series::Ink;

enum class Width { kShared, kWhole };

Html card(std::string_view title, std::string_view caption, const Html& content,
          Width width = Width::kShared) {
  return Html("<section class=\"card{}\"><h3>{}</h3><p>{}</p>\n{}</section>\n",
              width == Width::kWhole ? " wide" : "", title, caption, content);
}

Html heading(std::string_view title, std::string_view caption = {}) {
  return Html("<h2>{}</h2><p>{}</p>\n", title, caption);
}

Html cards(std::initializer_list<Html> all) {
  Html joined;
  for (const Html& one : all) joined += one;
  return joined.markup().empty() ? joined : Html("<div class=\"cards\">{}</div>\n", joined);
}

std::string aim_of(const Quality& target) {
  if (target.recall) return "Recommending";
  return (target.top > 0 ? "Ranking by " : "Predicting ") + printable(target.target);
}

Html masthead(std::string_view kind, const ModelFacts& model) {
  return Html("<header><p class=\"kind\">Spate · {}</p><h1>{}</h1><p>{}</p></header>\n", kind,
              printable(model.name), model.summary);
}

Html tiles(const std::vector<Reading>& readings) {
  Html all;
  for (const auto& [title, value, baseline, remark] : readings) {
    Html below;
    if (!value.aside.empty()) {
      below += Html(R"(<small><span class="{}">{}</span> against {}</small>)", class_of(value.tone),
                    value.aside, baseline);
    }
    if (!remark.empty()) below += Html("<small>{}</small>", remark);
    all += Html("<div><dt>{}</dt><dd>{}{}</dd></div>", title, value.text, below);
  }
  return Html("<dl class=\"tiles\">{}</dl>\n", all);
}

// A label's curves.

std::vector<Point> roc_points(const Quality& label) {
  std::vector<Point> points = {{0, 0}};
  for (const ScoreBand& band : label.bands | std::views::reverse) {
    points.push_back({points.back().x + band.negatives, points.back().y + band.positives});
  }
  for (const Point all = points.back(); Point& point : points) {
    point = {point.x / all.x, point.y / all.y};
  }
  return points;
}

// Bands are pooled, since a share of positives needs more rows to settle than the ROC curve does.
std::vector<Point> calibration_points(const Quality& label) {
  constexpr size_t kPoints = 16;
  std::vector<Point> points;
  for (const auto some : std::views::chunk(label.bands, divide_up(label.bands.size(), kPoints))) {
    Point sum;
    double weight = 0;
    for (const auto& [score, positives, negatives] : some) {
      sum = {sum.x + score * (positives + negatives), sum.y + positives};
      weight += positives + negatives;
    }
    points.push_back({sum.x / weight, sum.y / weight});
  }
  return points;
}

Html label_cards(const Quality& label, const Quality* baseline) {
  if (!label.auc || label.bands.empty()) return {};
  Chart roc = {.x = {"False positive rate"}, .y = {"True positive rate"}, .diagonal = "Chance"};
  Chart calibration = {
      .x = {"Mean score", true}, .y = {"Share of positives"}, .diagonal = "Calibrated"};
  const auto add = [&](const Quality& one, const char* name, Ink ink) {
    roc.series.push_back({.name = name, .ink = ink, .points = roc_points(one)});
    calibration.series.push_back(
        {.name = name, .ink = ink, .dots = true, .points = calibration_points(one)});
  };
  if (baseline != nullptr && baseline->auc) add(*baseline, "Baseline", Ink::kSecond);
  add(label, "Model", Ink::kFirst);
  Html both =
      card("ROC curve", "The nearer the top left, the better rows are ranked.", as_html(roc));
  return both +=
         card("Calibration", "Below the diagonal, scores are too high.", as_html(calibration));
}

Html findings_cards(const std::optional<SampleFindings>& findings, size_t target) {
  if (!findings) return {};
  const SampleFindings::OfTarget& found = findings->targets.at(target);
  const std::string rows = counted(findings->rows, "row");
  Html all;
  if (!found.bands.empty()) {
    Series means = {.name = "Model", .dots = true};
    for (const auto& [score, value] : found.bands) means.points.push_back({score, value});
    all += card("Calibration", fmt::format("In {}. Below the diagonal, scores are too high.", rows),
                as_html(Chart{{"Mean score"}, {"Mean target"}, "Calibrated", {means}}));
  }
  return all += card("Importance by permutation",
                     fmt::format("Each column shuffled among {}; 95% intervals.", rows),
                     as_html(importance_grid(found)));
}

// The model.

Html table_card(const ModelFacts& model) {
  Grid grid = {.header = {"Field", "Embeddings", "Memory"}};
  for (const auto& [name, bytes, rows] : model.tables) {
    grid.rows.push_back({{{printable(name)}, {format_count(rows)}, {format_bytes(bytes)}},
                         static_cast<double>(rows)});
  }
  grid.put_largest_first();
  if (grid.rows.empty()) return {};
  return card("Table sizes",
              "An embedding for each ID or crossed pair of IDs, with its optimiser's state.",
              as_html(grid));
}

Html options_card(const ModelFacts& model) {
  Html all;
  for (const auto& [flag, value] : model.options) {
    all += Html("<div><dt>{}</dt><dd>{}</dd></div>", flag, value);
  }
  return card("Options", "Those that apply to this model, defaults included.",
              Html("<dl class=\"facts\">{}</dl>", all), Width::kWhole);
}

// The run.

Html notes_of(const std::vector<std::string>& notes) {
  Html items;
  for (const std::string& note : notes) items += Html("<li>{}</li>", note);
  return notes.empty() ? items : Html("<ul class=\"notes\">{}</ul>\n", items);
}

// A figure of each validated pass, and a ring round the one that was kept.
template <class Place>
void add_passes(Chart& chart, const RunFacts& run, const Place& place) {
  Series validation = {.name = "Validation", .ink = Ink::kSecond, .dots = true};
  for (const Journal::Pass& pass : run.journal.passes()) {
    if (pass.quality.rows > 0) validation.points.push_back(place(pass));
  }
  chart.series.push_back(validation);
  const Journal::Pass* kept = run.journal.pass_with(run.quality);
  if (validation.points.size() < 2 || kept == nullptr) return;
  chart.series.push_back({"Kept", Ink::kGuide, false, true, {place(*kept)}});
}

// Each point's mean with its neighbours. The first have fewer, as the loss falls fastest there.
std::vector<Point> smoothed(std::span<const Point> points) {
  constexpr size_t kReach = 6;
  std::vector<Point> means;
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t reach = std::min(i, kReach);
    const auto near = points.subspan(i - reach, std::min(2 * reach + 1, points.size() - i + reach));
    Point& mean = means.emplace_back(points[i].x, 0);
    for (const Point& point : near) mean.y += point.y / static_cast<double>(near.size());
  }
  return means;
}

Html loss_card(const RunFacts& run) {
  std::vector<Point> losses;
  for (const Journal::Stretch& stretch : run.journal.stretches()) {
    losses.push_back({static_cast<double>(stretch.rows), stretch.loss});
  }
  Chart chart = {.x = {"Rows seen, over all passes", true, true},
                 .y = {"Loss"},
                 .series = {{.name = "Training", .ink = Ink::kFaint, .points = losses},
                            {.name = "Smoothed", .points = smoothed(losses)}}};
  if (run.quality.top == 0) {  // lists are not measured by the loss that they are trained on
    add_passes(chart, run, [](const Journal::Pass& pass) {
      return Point{static_cast<double>(pass.rows), pass.quality.loss()};
    });
  }
  return card("Loss", "Each training row is scored just before it is learnt from.", as_html(chart));
}

Html passes_card(const RunFacts& run, size_t target) {
  const Quality& kept = of_target(run.quality, target);
  const std::string figure = kept.ndcg ? "NDCG" : kept.rmse ? "RMSE" : "AUC";
  const auto value = kept.ndcg ? &Quality::ndcg : kept.rmse ? &Quality::rmse : &Quality::auc;
  Chart chart = {.x = {.title = "Pass", .counts = true}, .y = {figure}};
  add_passes(chart, run, [&](const Journal::Pass& pass) {
    const Quality& one = of_target(pass.quality, target);
    return Point{static_cast<double>(pass.pass), (one.*value).value_or(NAN)};
  });
  if (chart.series.front().points.size() < 2 || !(kept.*value)) return {};
  return card(figure + " by pass",
              kept.recall ? "On the validation users."
                          : "Of " + printable(kept.target) + ", on the validation rows.",
              as_html(chart));
}

Html time_card(const RunFacts& run) {
  Grid grid = {.header = {"Phase", "Seconds", "Share"}};
  for (const auto& [name, seconds] : std::views::zip(Journal::kPhaseNames, run.journal.spent())) {
    grid.rows.push_back({{{name},
                          {fmt::format("{:.2f}", seconds)},
                          {fmt::format("{:.1f}%", 100 * seconds / run.journal.seconds())}},
                         seconds});
  }
  return card(
      "Time",
      fmt::format("Steps waited for input {:.0f}% of the time.", 100 * run.input_wait_share),
      as_html(grid));
}

Html memory_card(const RunFacts& run) {
  Grid grid = {.header = {"What", "Size"}};
  for (const ModelFacts::Size& size : run.memory) {
    grid.rows.push_back(
        {{{size.name}, {format_bytes(size.bytes)}}, static_cast<double>(size.bytes)});
  }
  return card("Memory", "The pools hold the table, the weights and the batches.", as_html(grid));
}

}  // namespace

std::string training_page(const RunFacts& run, const std::vector<std::string>& notes) {
  Html body = masthead("Training report", run.model);
  body += notes_of(notes);

  Html learning = loss_card(run);
  for (size_t target = 0; run.quality.rows > 0 && target < target_count(run.quality); ++target) {
    const Quality& quality = of_target(run.quality, target);
    body += heading(aim_of(quality), run.measured_on);
    body += tiles(readings_of(quality, nullptr));
    body += cards({label_cards(quality, nullptr), findings_cards(run.findings, target)});
    learning += passes_card(run, target);
  }
  if (!run.findings && !run.model.recommends) {
    body += cards({card("Importance by permutation",
                        "This run did not measure it. For that, give rows that the model has not "
                        "seen to: spate eval MODEL DATA --report FILE",
                        {})});
  }
  body += heading("Learning");
  body += cards({learning});
  body += heading("Columns");
  body += cards({card("Missing and unseen values",
                      "Missing from training's rows; unseen among validation's IDs.",
                      as_html(coverage_grid(run.columns, run.coverage, nullptr))),
                 table_card(run.model)});
  body += heading("The run");
  body += cards({time_card(run), memory_card(run), options_card(run.model)});
  return page(printable(run.model.name) + ": training report", body);
}

std::string eval_page(const ModelFacts& model, const std::vector<std::string>& data,
                      const EvalResult& result) {
  std::string rows =
      fmt::format("On {} of {}", counted_in(result.quality), printable(data.front()));
  if (data.size() > 1) rows += " and " + counted(std::ssize(data) - 1, "other input");
  if (result.bad_rows > 0) rows += fmt::format(", without {}", counted(result.bad_rows, "bad row"));

  Html body = masthead("Evaluation report", model);
  for (size_t target = 0; target < target_count(result.quality); ++target) {
    const Quality& quality = of_target(result.quality, target);
    const Assessment* baseline = baseline_for(result, target);
    const std::string against =
        baseline != nullptr ? ", against the baseline " + printable(result.baseline->model) : "";
    body += heading(aim_of(quality), rows + against);
    body += tiles(readings_of(result, target));
    Html all =
        label_cards(quality, baseline != nullptr ? &of_target(baseline->quality, target) : nullptr);
    all += findings_cards(result.findings, target);
    for (size_t i = 0; i < result.slicings.size(); ++i) {
      all += card("By " + printable(result.slicings[i].column),
                  baseline != nullptr ? "Each figure has its change from the baseline's." : "",
                  as_html(slice_grid(result, i, target)), Width::kWhole);
    }
    body += cards({all});
  }
  body += heading("Columns");
  body += cards(
      {result.columns.empty()
           ? Html()
           : card("Missing and unseen values",
                  "A share is marked if it is over 5 points from training's.",
                  as_html(coverage_grid(result.columns, result.coverage, &result.in_training))),
       table_card(model), options_card(model)});
  return page(printable(model.name) + ": evaluation report", body);
}

}  // namespace spate::report
