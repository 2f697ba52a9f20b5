#include "spate/report/figures.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "spate/base/text.h"

namespace spate::report {
namespace {

Html bar_cell(const Grid::Row& row, double longest) {
  const auto percent = [&](double size) { return 100 * std::max(size, 0.0) / longest; };
  Html marks(R"(<rect width="{:.1f}%" height="12" rx="2"/>)", percent(row.size));
  if (row.error > 0) {
    marks += Html(R"(<line x1="{:.1f}%" x2="{:.1f}%" y1="6" y2="6"/>)",
                  percent(row.size - row.error), percent(row.size + row.error));
  }
  return Html(R"(<td class="bar"><svg aria-hidden="true">{}</svg></td>)", marks);
}

Html figure_cell(const Cell& cell) {
  const std::string_view tone = class_of(cell.tone);
  if (cell.aside.empty()) return Html(R"(<td class="{}">{}</td>)", tone, cell.text);
  return Html(R"(<td>{}<small class="{}">{}</small></td>)", cell.text, tone, cell.aside);
}

// A share of missing or unseen values that is this far from training's is marked.
constexpr double kNotableDrift = 0.05;

bool applies(const Figure& figure, const Quality& target) {
  return figure.of != (target.rmse ? Figure::Of::kLabels : Figure::Of::kRegression);
}

std::string spelt(const Figure& figure, std::optional<double> value) {
  return value ? fmt::format(fmt::runtime(figure.format), *value) : "undefined";
}

Cell compared(const Figure& figure, std::optional<double> value, std::optional<double> baseline) {
  Cell cell = {spelt(figure, value)};
  if (!value || !baseline) return cell;
  const std::string change = spelt(figure, std::abs(*value - *baseline));
  const bool same = change == spelt(figure, 0);
  cell.aside = (same || *value > *baseline ? "+" : "-") + change;
  const auto merit = [&](double one) {
    if (figure.best == Figure::Best::kOne) return -std::abs(one - 1);
    return figure.best == Figure::Best::kHighest ? one : -one;
  };
  const double gain = merit(*value) - merit(*baseline);
  if (spelt(figure, std::abs(gain)) != spelt(figure, 0))
    cell.tone = gain > 0 ? Tone::kGood : Tone::kBad;
  return cell;
}

Reading reading_of(const Figure& figure, std::optional<double> value,
                   std::optional<double> baseline) {
  return {figure.title, compared(figure, value, baseline), baseline ? spelt(figure, baseline) : ""};
}

Reading grouped_reading(const Grouped& grouped, const Grouped* baseline, std::string_view column) {
  Reading reading =
      reading_of(kFigures.front(), grouped.auc, baseline != nullptr ? baseline->auc : std::nullopt);
  reading.title = "Grouped AUC";
  reading.remark = fmt::format("{} of {} with both classes", counted(grouped.groups, "value"),
                               printable(column));
  if (grouped.sampled_share < 1) {
    reading.remark += fmt::format(", in a sample of 1 in {:.0f}", 1 / grouped.sampled_share);
  }
  return reading;
}

std::string name_of(const Slice& slice) {
  if (!slice.value) return "(the rest)";
  return slice.value->empty() ? "(empty)" : printable(*slice.value);
}

std::optional<double> share_in(const ColumnShares& shares, const std::string& column) {
  const auto found = shares.find(column);
  return found == shares.end() ? std::nullopt : std::optional(found->second);
}

Cell share_cell(std::optional<double> share, std::optional<double> usual = {}) {
  if (!share) return {"-"};
  const bool drifted = usual && std::abs(*share - *usual) > kNotableDrift;
  return {.text = fmt::format("{:.1f}%", 100 * *share),
          .tone = drifted ? Tone::kBad : Tone::kPlain};
}

}  // namespace

std::string_view class_of(Tone tone) {
  if (tone == Tone::kPlain) return "";
  return tone == Tone::kGood ? "good" : "bad";
}

void Grid::put_largest_first() { std::ranges::stable_sort(rows, std::greater(), &Row::size); }

std::string as_text(const Grid& grid) {
  std::vector<std::vector<std::string>> lines = {grid.header};
  for (const Grid::Row& row : grid.rows) {
    std::vector<std::string>& line = lines.emplace_back();
    for (const Cell& cell : row.cells) {
      line.push_back(cell.aside.empty() ? cell.text
                                        : fmt::format("{} ({})", cell.text, cell.aside));
    }
  }
  std::vector<size_t> widths(grid.header.size());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const auto& line : lines) {
    text += fmt::format("{:<{}}", line[0], widths[0]);
    for (size_t i = 1; i < line.size(); ++i) text += fmt::format("  {:>{}}", line[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

Html as_html(const Grid& grid) {
  double longest = 0;
  for (const Grid::Row& row : grid.rows) longest = std::max(longest, row.size + row.error);

  Html head(R"(<th colspan="{}">{}</th>)", longest > 0 ? 2 : 1, grid.header.front());
  for (const std::string& name : grid.header | std::views::drop(1))
    head += Html("<th>{}</th>", name);
  Html body;
  for (const Grid::Row& row : grid.rows) {
    Html cells(R"(<td><bdi title="{0}">{0}</bdi></td>)", row.cells.front().text);
    if (longest > 0) cells += bar_cell(row, longest);
    for (const Cell& cell : row.cells | std::views::drop(1)) cells += figure_cell(cell);
    body += Html("<tr>{}</tr>\n", cells);
  }
  return Html(
      R"(<div class="grid"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)", head,
      body);
}

std::string counted_in(const Quality& quality) {
  return counted(quality.rows, quality.recall ? "user" : "row");
}

std::vector<Reading> readings_of(const Quality& target, const Quality* baseline) {
  std::vector<Reading> readings;
  for (const auto& [figure, popular] : kListFigures) {
    if (!(target.*figure.value)) continue;
    Reading& reading = readings.emplace_back(
        reading_of(figure, target.*figure.value,
                   baseline != nullptr ? baseline->*figure.value : std::nullopt));
    reading.title += fmt::format(" at {}", target.top);
    if (target.*popular)
      reading.remark = "the most popular items have " + spelt(figure, target.*popular);
  }
  if (target.recall) return readings;
  for (const Figure& figure : kFigures) {
    if (!applies(figure, target)) continue;
    readings.push_back(reading_of(figure, target.*figure.value,
                                  baseline != nullptr ? baseline->*figure.value : std::nullopt));
  }
  if (target.logloss && !target.auc) readings.front().remark = "the rows are all of one class";
  return readings;
}

const Assessment* baseline_for(const EvalResult& result, size_t target) {
  const bool has = result.baseline && of_target(result.baseline->quality, target).rows > 0;
  return has ? &*result.baseline : nullptr;
}

std::vector<Reading> readings_of(const EvalResult& result, size_t target) {
  const Quality& quality = of_target(result.quality, target);
  const Assessment* baseline = baseline_for(result, target);
  std::vector<Reading> readings =
      readings_of(quality, baseline != nullptr ? &of_target(baseline->quality, target) : nullptr);
  if (result.grouped.empty() || quality.rmse) return readings;
  readings.push_back(grouped_reading(result.grouped[target],
                                     baseline != nullptr ? &baseline->grouped[target] : nullptr,
                                     result.group));
  return readings;
}

Grid slice_grid(const EvalResult& result, size_t slicing, size_t target) {
  const auto& [column, slices] = result.slicings[slicing];
  const Assessment* baseline = baseline_for(result, target);
  Grid grid = {.header = {printable(column), "Rows"}};
  for (const Slice& slice : slices) {
    const int64_t rows = slice.quality.rows;
    grid.rows.push_back({{{name_of(slice)}, {format_count(rows)}}, static_cast<double>(rows)});
  }
  for (const Figure& figure : kFigures) {
    if (!applies(figure, of_target(result.quality, target))) continue;
    grid.header.emplace_back(figure.title);
    for (size_t i = 0; i < slices.size(); ++i) {
      const auto value_in = [&](const Assessment& model) {
        return of_target(model.slicings[slicing].slices.at(i).quality, target).*figure.value;
      };
      grid.rows[i].cells.push_back(compared(
          figure, value_in(result), baseline != nullptr ? value_in(*baseline) : std::nullopt));
    }
  }
  return grid;
}

Grid coverage_grid(const std::vector<std::string>& columns, const Coverage& coverage,
                   const Coverage* in_training) {
  Grid grid = {.header = {"Column", "Missing", "Unseen"}};
  if (in_training != nullptr)
    grid.header = {"Column", "Missing", "in training", "Unseen", "in training"};
  for (const std::string& column : columns) {
    std::vector<Cell> cells = {{printable(column)}};
    for (const auto shares : {&Coverage::missing, &Coverage::unseen}) {
      const std::optional<double> usual =
          in_training != nullptr ? share_in(in_training->*shares, column) : std::nullopt;
      cells.push_back(share_cell(share_in(coverage.*shares, column), usual));
      if (in_training != nullptr) cells.push_back(share_cell(usual));
    }
    grid.rows.push_back({std::move(cells)});
  }
  return grid;
}

Grid importance_grid(const SampleFindings::OfTarget& findings) {
  Grid grid = {.header = {"Column", "Rise in loss"}};
  for (const auto& [column, importance] : findings.columns) {
    const double error = 2 * importance.error;
    const Cell rise = {fmt::format("{:+.1f}%", 100 * importance.rise),
                       fmt::format("±{:.1f}", 100 * error)};
    grid.rows.push_back({{{printable(column)}, rise}, importance.rise, error});
  }
  grid.put_largest_first();
  return grid;
}

}  // namespace spate::report
