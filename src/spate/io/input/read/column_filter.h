// Chooses columns by name, as loosely as a header is searched.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "spate/io/input/source.h"
#include "spate/io/input/text/values.h"

namespace spate::input {

inline bool every_column(const std::string& /*name*/) { return true; }

inline ColumnFilter any_of_names(const std::vector<std::string>& names) {
  std::set<std::string> folded;
  for (const std::string& name : names) folded.insert(fold(name));
  return
      [folded = std::move(folded)](const std::string& name) { return folded.contains(fold(name)); };
}

}  // namespace spate::input
