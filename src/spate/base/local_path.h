// Tells an address, such as s3://bucket/model, from a path on this machine.

#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

#include "spate/base/error.h"

namespace spate {

// The system would take the address for a folder named "s3:". One slash counts too, since Python's
// pathlib makes one of the two. The message leaves out the rest, which may hold a password.
inline void require_local_path(std::string_view flag, std::string_view path) {
  const std::string_view scheme = path.substr(0, path.find(":/"));
  const auto fits_a_scheme = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  };
  if (scheme.size() == path.size() || !std::ranges::all_of(scheme, fits_a_scheme) ||
      std::isalpha(static_cast<unsigned char>(path.front())) == 0) {
    return;
  }
  throw InputError(
      "{0} must be on a local or mounted disk, not at an address ({1}://...). Give a local path, "
      "and copy to or from there. For a folder that is named \"{1}:\", start with ./",
      flag, scheme);
}

}  // namespace spate
