// The columns that Arrow's types stand for. The fields of a struct are columns with dotted names,
// and so are those of a list of structs, each as a list.

#pragma once

#include <arrow/type_fwd.h>

#include <string>
#include <vector>

#include "spate/io/input/records.h"

namespace spate::input {

struct ArrowColumn {
  std::string name;
  Hint hint = Hint::kNone;
  int field = 0;            // of the schema
  std::vector<int> path;    // from there, through the fields of structs
  std::string unreadable;   // as Records::unreadable()
  bool is_null = false;     // its type says that it has no values
  bool may_be_map = false;  // a struct of numbers, which is how JSON writes a map
};

std::vector<ArrowColumn> flatten_columns(const arrow::FieldVector& fields);

// pandas saves its index under such a name.
inline bool is_pandas_index(std::string_view name) { return name.starts_with("__index_level_"); }

// Spark's own type for a row of numbers, dense or sparse.
bool is_spark_vector(const arrow::DataType& type);

}  // namespace spate::input
