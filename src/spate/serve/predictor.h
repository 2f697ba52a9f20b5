// Scores raw rows with a finished model, inside a program that serves requests.
//
// It holds the weights and nothing that only training needs, and reads its folder no more once it
// is made. To take up a new model, make another and swap them.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/encode/graph_inputs.h"

namespace spate {

namespace input {
class Records;
}

// One column of some rows, as the text that a log would hold. A column of one row stands for every
// row, as a user does beside many candidates.
struct Column {
  std::string_view name;
  std::span<const std::string_view> values;

  // For lists that are split already: row i has values[offsets[i] : offsets[i + 1]].
  std::span<const int32_t> offsets;
  std::span<const float> weights;  // of those values, if they have any
};

// Any number of threads may call it at once. It throws InputError for a model that cannot be read,
// and for rows that lack a column or hold a value that `spate predict` would refuse.
class Predictor {
 public:
  // A call runs on the thread that makes it. With more `threads`, all calls share that many less
  // one, which help with those of many rows. Scores do not depend on the number.
  explicit Predictor(const std::string& folder, int threads = 1);
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  // The names of the columns that it reads, in any order. It ignores others.
  std::vector<std::string> columns() const;
  // The names of the columns that it predicts.
  std::vector<std::string> targets() const;

  // [rows, targets]: a probability for each label, and each regression target in its own unit.
  std::vector<float> score(std::span<const Column> rows) const;
  std::vector<float> score(const input::Records& rows) const;

  // What the exported ONNX graph takes for these rows.
  GraphInputs encode(std::span<const Column> rows) const;
  GraphInputs encode(const input::Records& rows) const;

  // The length of an ID's vector: 0 in a model that has none.
  int64_t dim() const;
  // [ids, dim]: the vectors of some values of a column of IDs, words or integers. One that has no
  // row in the table gives zeros. A model of several members gives its first member's.
  std::vector<float> embeddings(std::string_view column,
                                std::span<const std::string_view> ids) const;

 private:
  class Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace spate
