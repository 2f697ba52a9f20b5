// Who may use a file. A file that replaces another takes that one's, so what was private stays so.

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

namespace spate {

struct Permissions {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  std::string acl;  // the POSIX access ACL as the kernel gives it, if there is one

  // Empty if there is no such file.
  static std::optional<Permissions> of(const std::filesystem::path& path);

  // Gives them to an open file, as far as this user may and the file system can. What cannot be
  // given lets nobody else in.
  void apply(int descriptor) const;
};

}  // namespace spate
