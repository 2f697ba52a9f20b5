// Lists of items, and IDs with their vectors, as the rows of a file.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/output/row_writer.h"

namespace spate {

struct IdColumn {
  std::string name;
  bool integers = false;  // every ID that it can have is_plain_integer(), so it is written as such
  std::vector<std::string> ids;
};

// Whether a 64-bit integer is written exactly so.
bool is_plain_integer(std::string_view id);

// A row for each item of each list.
struct ListRows {
  IdColumn owners;  // whose list it is
  IdColumn items;
  std::vector<int32_t> ranks;  // from 1
  std::vector<float> scores;
};

// These throw InputError if an ID's column has the name of another.
void write_lists(const ListRows& rows, RowWriter& file);
void write_vectors(const IdColumn& ids, std::span<const float> vectors, int64_t dim,
                   RowWriter& file);

}  // namespace spate
