// A fixture that writes files and reads them back as rows that can be compared.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <concepts>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "spate/base/error.h"
#include "spate/io/input/dataset.h"

namespace spate {

struct WeightedKey {
  uint64_t key = 0;
  float weight = 1;

  friend bool operator==(const WeightedKey&, const WeightedKey&) = default;
};

using Cell = std::vector<WeightedKey>;

// A row as the model would see it, whatever batch it came in.
struct Row {
  std::vector<Cell> cells;
  std::vector<float> numbers;
  float label = -1;
  float weight = 1;

  friend bool operator==(const Row&, const Row&) = default;
};

using Rows = std::vector<Row>;

Rows rows_of(const Batch& batch);
std::vector<Batch> batches_of(Reader& reader, Position from = {});
Rows rows_of(Reader& reader, Position from = {});

// Where a row's weight is its number, which names it.
using Numbers = std::vector<int64_t>;
Numbers numbers_of(std::span<const Batch> batches);
Numbers numbers_of(Reader& reader, Position from = {});
Numbers counting(int64_t first, int64_t end);
Numbers ascending(Numbers numbers);
// Those of all the ranks.
Numbers gathered(const Numbers& mine, Communicator& ranks);

// Worked out from the documented definition, not by the library.
uint64_t expected_key(std::string_view space, std::string_view text);

// A header, and a line for each number from 0.
std::string table(std::string_view header, int64_t rows,
                  const std::function<std::string(int64_t)>& line);
std::string replaced(std::string text, std::string_view from, std::string_view to);
// The codec is "gzip" or "zstd".
std::string compressed(std::string_view text, const std::string& codec);

class Files : public testing::Test {
 protected:
  Files();
  ~Files() override;

  std::string path_of(const std::string& name) const { return folder_ / name; }
  std::string write(const std::string& name, std::string_view contents) const;

  Dataset open(const std::string& path, const InputOptions& options = {});
  Schema infer(std::string_view text, const InputOptions& options = {});
  // In the file's order, with the schema that is inferred from it or with a given one.
  Rows read(std::string_view text, const InputOptions& options = {});
  // (Templates, so that options in braces are never taken for a schema.)
  Rows read(std::string_view text, const std::same_as<Schema> auto& schema,
            const InputOptions& options = {}) {
    return rows_of(*open(write("data", text), options).labelled_rows(schema, 100));
  }
  // The message with which a file is refused, or "".
  std::string refusal(std::string_view text, const InputOptions& options = {});
  std::string refusal(std::string_view text, const std::same_as<Schema> auto& schema) {
    return refusal_of([&] { read(text, schema); });
  }
  static std::string refusal_of(const std::function<void()>& work);

  Allocator allocator;
  TaskPool pool{2};
  std::vector<std::string> notices;

 private:
  std::filesystem::path folder_;
};

template <class... Parts>
auto says(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace spate
