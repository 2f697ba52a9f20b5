// Gathers a request's values, in whatever form they come, into the columns that a model reads.

#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "spate/serve/served_model.h"

namespace spate::serving {

// It keeps its memory from one request to the next, so one thread at a time may use it. Its calls
// throw InputError, which past a limit is a Refusal.
class RequestRows {
 public:
  // In place of a row: a value that every row has.
  static constexpr int64_t kShared = -1;
  static std::string name_of(int64_t row);

  // The model must outlive the request, and so must the text of each value. Only a `limited`
  // request is held to the server's limits.
  void start(const ServedModel& model, bool limited = true);
  const ServedModel& model() const { return *model_; }

  // Which of the model's columns has that name, if any does.
  std::optional<size_t> find(std::string_view name) {
    if (next_column_ == names_.size()) next_column_ = 0;
    if (names_.empty() || names_[next_column_] != name) {
      const std::optional<size_t> found = model_->header()->find(name);
      if (!found) return found;
      next_column_ = *found;
    }
    return next_column_++;
  }
  bool has(size_t column, int64_t row) const { return columns_[column].last_row == row; }

  // A column's rows ascend. Several values in one row are a list.
  void add(size_t column, int64_t row, std::string_view text);
  // The same for one whose decimal mark is a point, whatever the model's is.
  void add_number(size_t column, int64_t row, std::string_view text);
  // Of the column's last value.
  void set_weight(size_t column, float weight);
  // Its values are items of lists, and not the text of whole ones.
  void expect_items(size_t column);
  // Keeps a copy of text that is not in the request.
  std::string_view store(std::string_view text);

  void require_room_for(int64_t rows) const;
  // A row that lacks a column is missing its value, but a column that all lack is a mistake.
  ColumnRecords finish(int64_t rows);
  // After that: in how many rows a column has no value.
  int64_t missing_in(size_t column) const;

 private:
  static constexpr int64_t kNoRow = -2;

  struct Gathered {
    std::vector<std::string_view> values;
    std::vector<int32_t>
        starts;                  // of each row's values, once it has lists; in the end, its offsets
    std::vector<float> weights;  // as far as the last that is not 1
    bool has_lists = false;
    int64_t last_row = kNoRow;

    int64_t rows() const { return has_lists ? std::ssize(starts) : std::ssize(values); }
    void begin_row();
    void fill_up_to(int64_t row);
  };

  void require_columns() const;

  const ServedModel* model_ = nullptr;
  std::span<const std::string> names_;
  bool decimal_comma_ = false;
  bool limited_ = true;
  int64_t most_rows_ = 0;
  int64_t rows_ = 0;
  size_t next_column_ = 0;  // requests tend to have them in order
  std::vector<Gathered> columns_;
  std::vector<Column> finished_;
  std::pmr::monotonic_buffer_resource arena_;
};

}  // namespace spate::serving
