// What a model's figures are called, and the grids that show them in a terminal and on a page.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/report/html.h"

namespace spate::report {

// A table of figures, which is made once and shown either in a terminal or on a page.
enum class Tone { kPlain, kGood, kBad };

struct Cell {
  std::string text;          // printable
  std::string aside;         // such as a change
  Tone tone = Tone::kPlain;  // of the aside or, if there is none, of the text
};

struct Grid {
  struct Row {
    std::vector<Cell> cells;  // a name, and then figures
    double size = 0;          // a page draws it as a bar, unless no row has any
    double error = 0;         // and this to either side of the bar's end
  };

  std::vector<std::string> header;
  std::vector<Row> rows;

  void put_largest_first();
};

// Whole lines.
std::string as_text(const Grid& grid);
Html as_html(const Grid& grid);

std::string_view class_of(Tone tone);

struct Figure {
  enum class Of { kLabels, kRegression, kBoth };
  enum class Best { kHighest, kLowest, kOne };

  const char* key;  // in JSON
  const char* title;
  std::optional<double> Quality::* value;
  Of of;
  Best best;
  const char* format = "{:.4f}";
};

inline constexpr std::array<Figure, 6> kFigures = {{
    {"auc", "AUC", &Quality::auc, Figure::Of::kLabels, Figure::Best::kHighest},
    {"logloss", "Log loss", &Quality::logloss, Figure::Of::kLabels, Figure::Best::kLowest},
    {"normalized_entropy", "Normalised entropy", &Quality::normalized_entropy, Figure::Of::kLabels,
     Figure::Best::kLowest},
    {"rmse", "RMSE", &Quality::rmse, Figure::Of::kRegression, Figure::Best::kLowest, "{:.5g}"},
    {"r2", "R²", &Quality::r2, Figure::Of::kRegression, Figure::Best::kHighest},
    {"calibration", "Calibration", &Quality::calibration, Figure::Of::kBoth, Figure::Best::kOne,
     "{:.3f}"},
}};

// A figure of lists, and where that of the most popular items is.
struct ListFigure {
  Figure figure;
  std::optional<double> Quality::* popular;
};

inline constexpr std::array<ListFigure, 3> kListFigures = {{
    {{"recall", "Recall", &Quality::recall, Figure::Of::kBoth, Figure::Best::kHighest},
     &Quality::popular_recall},
    {{"ndcg", "NDCG", &Quality::ndcg, Figure::Of::kBoth, Figure::Best::kHighest},
     &Quality::popular_ndcg},
    {{"coverage", "Coverage", &Quality::coverage, Figure::Of::kBoth, Figure::Best::kHighest},
     &Quality::popular_coverage},
}};

// "1,000 rows" or, of a recommender, "1,000 users".
std::string counted_in(const Quality& quality);

// One figure of one target.
struct Reading {
  std::string title;
  Cell value;            // with its change from a baseline's
  std::string baseline;  // that one's, if any
  std::string remark;
};

// `baseline` may be null.
std::vector<Reading> readings_of(const Quality& target, const Quality* baseline);
std::vector<Reading> readings_of(const EvalResult& result, size_t target);

// Null unless there is one that has that target.
const Assessment* baseline_for(const EvalResult& result, size_t target);

Grid slice_grid(const EvalResult& result, size_t slicing, size_t target);
// `in_training` may be null.
Grid coverage_grid(const std::vector<std::string>& columns, const Coverage& coverage,
                   const Coverage* in_training);
Grid importance_grid(const SampleFindings::OfTarget& findings);

}  // namespace spate::report
