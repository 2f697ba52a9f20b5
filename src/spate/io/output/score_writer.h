// Writes one row for each row of the input: the columns that were to be kept, and then the scores.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "spate/data/batch.h"
#include "spate/io/output/row_writer.h"
#include "spate/objectives/objective.h"

namespace spate {

class ScoreWriter {
 public:
  // `kept` names the columns that each Origin will hold. See RowWriter for the rest.
  ScoreWriter(const std::string& path, std::vector<std::string> passthrough,
              std::span<const Target> targets, std::stop_token stop, Notify notify = {});

  // The model's outputs for each row that was not skipped. The others get empty scores.
  void write(std::span<const float> logits, const Origin& origin);
  // Returns the number of rows.
  int64_t finish();

 private:
  std::vector<Target> targets_;
  std::vector<std::string> names_;
  std::vector<std::string> passthrough_;
  RowWriter file_;
  bool started_ = false;
  int64_t rows_ = 0;
};

}  // namespace spate
