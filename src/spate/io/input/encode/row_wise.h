// Encodes the simple columns of plain delimited text a row at a time.
//
// The text and a Block are both laid out by rows. Taken a column at a time, as other formats are,
// every cell would be on a cache line of its own in each.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/io/input/encode/block.h"
#include "spate/io/input/encode/number_coder.h"
#include "spate/io/input/schema.h"
#include "spate/io/input/text/csv_splitter.h"
#include "spate/io/input/text/values.h"

namespace spate::input {

// Columns of one ID or one number a row, by their places in the text and in a Block's row.
struct SimpleColumns {
  struct OfIds {
    size_t column;
    int64_t field;
    uint64_t seed;
    Spelling spelling;
  };
  struct OfNumbers {
    size_t column;
    int64_t first_field;
    int64_t number;
    const NumberCoder* coder;
  };

  std::vector<OfIds> ids;
  std::vector<OfNumbers> numbers;
};

// Fills in those columns for the block's rows. Returns false if a number is at fault.
bool encode_row_wise(const CsvSplitter& text, const SimpleColumns& columns, DecimalMark decimal,
                     const RowShape& shape, Block& block);

}  // namespace spate::input
