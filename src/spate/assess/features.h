// Where each column that a model reads lies in an encoded row.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spate/io/input/schema.h"

namespace spate {

struct Feature {
  struct Run {
    int64_t first = 0;
    int64_t end = 0;

    bool holds(int64_t at) const { return at >= first && at < end; }
  };

  std::string name;
  Run fields;
  Run numbers;
  // What its last field holds where it has no value. Absent if it has no fields.
  std::optional<uint64_t> missing_key;
  bool has_ids = false;  // whether that field holds the values themselves, and not their buckets
  // It has no fields, and its text is long or may not be in the rows: it is missing if its numbers
  // are 0.
  bool missing_if_zero = false;
};

std::vector<Feature> features_of(const Schema& schema);

}  // namespace spate
