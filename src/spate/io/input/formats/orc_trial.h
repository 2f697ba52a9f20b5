// Arrow's ORC reader lets liborc allocate whatever a file's lengths ask for, and takes no pool for
// that. So each batch is first decoded by a liborc whose memory counts against the DecodingBudget.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "spate/io/input/files/file.h"

namespace spate::input {

// Its methods throw if the file is damaged, or the budget is spent.
class OrcTrial {
 public:
  // Reads the footer.
  explicit OrcTrial(const File& file);
  ~OrcTrial();

  void select(const std::vector<std::string>& columns);
  void decode_next_batch();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate::input
