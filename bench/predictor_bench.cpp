// The latency of a Predictor on raw rows in Criteo's layout. predictor.py runs it.
//
//   predictor_bench MODEL ROWS.tsv THREADS < REQUESTS
//
// A request is a line with its first row, its number of rows, and 1 if they are candidates that
// share every second column of the first. For each, this prints the seconds that it took and the
// sum of its scores.

#include <fmt/format.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <numeric>
#include <ranges>
#include <sstream>

#include "spate/base/error.h"
#include "spate/serve/predictor.h"

namespace spate {
namespace {

// Those of each column but the label.
std::vector<std::vector<std::string_view>> cells_of(std::string_view text, size_t columns) {
  std::vector<std::vector<std::string_view>> cells(columns);
  for (const auto line : std::views::split(text, '\n')) {
    for (size_t i = 0; const auto cell : std::views::split(line, '\t') | std::views::drop(1)) {
      cells.at(i++).emplace_back(cell);
    }
  }
  return cells;
}

void run(const std::string& model, const std::string& data, int threads) {
  const Predictor predictor(model, threads);
  const std::vector<std::string> names = predictor.columns();
  const std::string text = (std::ostringstream() << std::ifstream(data).rdbuf()).str();
  const auto cells = cells_of(text, names.size());

  std::string report;
  std::vector<Column> request(names.size());
  for (size_t first = 0, rows = 0, shared = 0; std::cin >> first >> rows >> shared;) {
    ensure(first + rows <= cells[0].size(), "{} has only {} rows", data, cells[0].size());
    // Copies, as a server would have just read them.
    std::vector<std::string> texts;
    texts.reserve(names.size() * rows);
    for (const auto& column : cells) {
      texts.insert(texts.end(), column.begin() + first, column.begin() + first + rows);
    }
    const std::vector<std::string_view> values(texts.begin(), texts.end());
    for (size_t i = 0; i < names.size(); ++i) {
      request[i] = {names[i],
                    std::span(values).subspan(i * rows, shared == 1 && i % 2 == 0 ? 1 : rows)};
    }
    const auto start = std::chrono::steady_clock::now();
    const std::vector<float> scores = predictor.score(request);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    report += fmt::format("{} {}\n", took.count(), std::reduce(scores.begin(), scores.end(), 0.0));
  }
  fmt::print("{}", report);
}

}  // namespace
}  // namespace spate

int main(int count, char** arguments) try {
  spate::ensure(count == 4, "usage: predictor_bench MODEL ROWS.tsv THREADS < REQUESTS");
  spate::run(arguments[1], arguments[2], std::stoi(arguments[3]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
