#include "spate/io/model/permissions.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace spate {
namespace {

constexpr const char* kAclAttribute = "system.posix_acl_access";
constexpr auto kSameOwner = static_cast<uid_t>(-1);

std::string acl_of(const std::filesystem::path& path) {
  const ssize_t size = getxattr(path.c_str(), kAclAttribute, nullptr, 0);
  if (size <= 0) return {};
  std::string acl(size, '\0');
  return getxattr(path.c_str(), kAclAttribute, acl.data(), acl.size()) == size ? acl : "";
}

// Without one, the file loses any that its folder gave it.
bool set_acl(int descriptor, const std::string& acl) {
  if (!acl.empty()) return fsetxattr(descriptor, kAclAttribute, acl.data(), acl.size(), 0) == 0;
  fremovexattr(descriptor, kAclAttribute);
  return true;
}

}  // namespace

std::optional<Permissions> Permissions::of(const std::filesystem::path& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Permissions{.owner = status.st_uid,
                     .group = status.st_gid,
                     .mode = status.st_mode & ACCESSPERMS,
                     .acl = acl_of(path)};
}

void Permissions::apply(int descriptor) const {
  // Only root may give a file away, and others may choose only among their own groups.
  const bool same_group =
      (fchown(descriptor, owner, group) == 0 || fchown(descriptor, kSameOwner, group) == 0) &&
      set_acl(descriptor, acl);
  // Another group gets no more than everyone does.
  const mode_t everyones = (mode & S_IRWXO) << 3;
  fchmod(descriptor, same_group ? mode : mode & (S_IRWXU | everyones | S_IRWXO));
}

}  // namespace spate
