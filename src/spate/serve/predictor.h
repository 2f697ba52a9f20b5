// Scores raw rows, or recommends items, inside a program that serves requests.
//
// It holds the weights and nothing that only training needs. Once it is made, it reads its folder
// only in refresh(). It runs on the CPU, and changes no setting of the process. The first calls on
// each thread take some tens of milliseconds, while code is generated.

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
namespace serving {
class ModelSlot;
}

// One column of some rows, as the text that a log would hold. A column of one row stands for every
// row, as a user does beside many candidates. An empty value is missing. A list or a vector is text
// with the model's separators, unless it has `offsets`. Of a side table, only the key is needed.
struct Column {
  std::string_view name;
  std::span<const std::string_view> values;

  // For lists that are split already: row i has values[offsets[i] : offsets[i + 1]].
  std::span<const int32_t> offsets;
  std::span<const float> weights;  // of those values, if they have any
};

struct Recommendations {
  std::vector<std::string> items;  // the best first
  std::vector<float> scores;
  // How many of the user's events were of items that the model has, and of others. With none of the
  // first, the items are the most popular.
  int64_t known_events = 0;
  int64_t unknown_events = 0;
};

// Any number of threads may call it at once. It throws InputError for a model that cannot be read,
// and for rows that lack a column or hold a value that `spate predict` would refuse. The message
// names the column, and the row from 1. An optional column may be left out.
class Predictor {
 public:
  // A call runs on the thread that makes it. With more `threads`, all calls share that many less
  // one, which help with those of over 128 rows. Scores do not depend on the number.
  explicit Predictor(const std::string& folder, int threads = 1);
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  // Takes up the model that the folder holds now, and returns whether that is another. A live model
  // is updated in place. Other calls go on meanwhile, each with the old model or the new one. If it
  // throws, it has kept the old one.
  bool refresh();
  // A hash of all its weights.
  std::string digest() const;

  // The names of the columns that it reads, in any order. It ignores others.
  std::vector<std::string> columns() const;
  // The names of the columns that it predicts.
  std::vector<std::string> targets() const;

  // [rows, targets]: a probability for each label, and each regression target in its own unit.
  std::vector<float> score(std::span<const Column> rows) const;
  std::vector<float> score(const input::Records& rows) const;

  // Of a recommender, for one user. The rows are their events, from the earliest on, and need only
  // the item's column. Unless `repeat`, the list leaves out those items.
  Recommendations recommend(std::span<const Column> events, int64_t top = 10,
                            bool repeat = false) const;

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
  std::unique_ptr<serving::ModelSlot> slot_;
};

}  // namespace spate
