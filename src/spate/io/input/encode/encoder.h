// Applies a schema: from the cells of a chunk to keys, normalised numbers and labels.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/encode/block.h"
#include "spate/io/input/encode/labels.h"
#include "spate/io/input/encode/number_coder.h"
#include "spate/io/input/encode/vector_coder.h"
#include "spate/io/input/join/side_table.h"
#include "spate/io/input/options.h"
#include "spate/io/input/schema.h"

namespace spate::input {

// Whether a number can be a row's weight.
bool is_weight(Number number);

// Thread-safe.
class Encoder {
 public:
  // The raw form is for an exported graph, which transforms numbers and pools lists itself. It also
  // has the numbers and the times as they were read, and its items' weights are as given. Of a
  // side table, which the graph holds too, only the keys are raw.
  enum class Form { kReady, kRaw };

  // Unless `labelled`, the targets and the weight are not read.
  Encoder(Schema schema, const InputOptions& options, bool labelled, Allocator& allocator);

  void divide_weights_by(double unit) { weight_unit_ = unit; }
  // Has a quarter of the rows lack the optional columns, so that a model learns to score without
  // them.
  void hide_optional_columns() { hides_optional_ = true; }

  // Encodes the given rows. Columns are matched by name, and a missing one throws. If that is
  // a weight that only the schema names, the rows weigh 1.
  Block encode(const Records& records, std::vector<int32_t> rows, Form form = Form::kReady) const;
  Block encode(const Records& records, Form form = Form::kReady) const;  // every row
  // The same for a caller that cannot skip one. Throws InputError at the first that is bad.
  Block encode_all(const Records& records, Form form) const;

  const RowShape& shape() const { return shape_; }
  // The names of the columns that it reads.
  std::vector<std::string> columns() const;
  // About what a row takes in a Block.
  int64_t row_bytes() const;

 private:
  class Run;

  // A column that is read, and where its results go in a row.
  struct Plan {
    SchemaColumn column;
    std::vector<uint64_t> seeds;      // for each of its fields
    std::vector<NumberCoder> coders;  // for each of its numbers
    std::optional<VectorCoder> vector;
    const SideColumn* joined = nullptr;  // if it is copied from a side table, and not read
    int64_t first_field = 0;
    int64_t first_number = 0;
    int64_t first_raw_number = 0;
    int64_t times_before = 0;
    bool by_flag = false;  // whether a flag named it, and not just the schema
    size_t target = 0;

    // Whether it is a feature of one ID or one number.
    bool is_simple() const {
      return joined == nullptr && !column.is_list() &&
             column.presence == SchemaColumn::Presence::kRequired &&
             (column.kind == SchemaColumn::Kind::kId || coders.size() == 1);
    }
  };

  void add_feature(const Schema& schema, const SchemaColumn& column);

  std::vector<Plan> plans_;
  RowShape shape_;
  // Of the columns that are read: their numbers, and how many are dates or timestamps.
  int64_t raw_numbers_ = 0;
  int64_t times_ = 0;
  size_t tables_ = 0;  // coders that tabulate
  std::vector<Join> joins_;
  std::vector<Target> targets_;
  Labels labels_;
  std::string date_order_;
  std::string decimal_;
  bool hides_optional_ = false;
  double weight_unit_ = 1;
  Allocator& allocator_;
};

}  // namespace spate::input
