// A chunk whose columns are Arrow's arrays, as a Parquet file and a table in memory give them.

#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "spate/io/input/records.h"

namespace spate::input {

// pandas saves its index under such a name.
inline bool is_pandas_index(std::string_view name) { return name.starts_with("__index_level_"); }

std::shared_ptr<const Header> arrow_header(const std::string& file_name, std::string_view format,
                                           const std::vector<std::string>& names);

// One column of each piece, as arrays that no other thread has: some fill caches as they are read.
arrow::ArrayVector arrow_column(const arrow::RecordBatchVector& pieces, int column);

class ArrowRecords final : public Records {
 public:
  // For each of the header's columns, its place in the pieces, or -1 if it was not decoded.
  using Places = std::shared_ptr<const std::vector<int>>;

  // The rows are those of the pieces, in order. Without `places`, they have every column.
  ArrowRecords(std::shared_ptr<const Header> columns, arrow::RecordBatchVector pieces,
               int64_t first_row, Places places = nullptr);

  void read(size_t column, Cells& cells) const override;
  bool can_read(size_t column) const override;
  std::string where(int64_t row) const override;
  std::shared_ptr<arrow::Array> typed(size_t column) const override;

 private:
  arrow::ArrayVector arrays(size_t column) const;

  arrow::RecordBatchVector pieces_;
  int64_t first_row_;
  Places places_;
};

}  // namespace spate::input
