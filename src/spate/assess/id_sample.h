// A sample of labelled rows as plain arrays of small numbers, for statistics about their IDs.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/data/reader.h"
#include "spate/io/input/schema.h"

namespace spate {

struct IdSample {
  // Reads all the rows, and keeps their order.
  IdSample(Reader& rows, const Schema& schema);

  int64_t rows() const { return std::ssize(labels); }

  struct Field {
    std::vector<int32_t> ids;  // of each row, numbered from 0. Of a list, its first
    int32_t distinct = 0;
  };
  std::vector<Field> fields;
  std::vector<float> labels;  // of the first target
};

}  // namespace spate
