#include "spate/io/model/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

#include "spate/base/error.h"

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

constexpr mode_t kReadAndWrite = 0666;  // less the umask
constexpr mode_t kOwnerOnly = 0600;

[[noreturn]] void fail(std::string_view verb, std::string_view path, int code = errno) {
  const bool full = code == ENOSPC || code == EDQUOT;
  throw IoError("cannot {} {}: {}.{}", verb, path, std::generic_category().message(code),
                full ? " What was saved before is whole. Free some space and run again." : "");
}

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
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

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status;
  if (fstat(descriptor_, &status) != 0) fail("read", path_);
  return status.st_size;
}

std::chrono::system_clock::time_point File::modified() const {
  struct stat status;
  if (fstat(descriptor_, &status) != 0) fail("read", path_);
  return std::chrono::system_clock::from_time_t(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

size_t File::read(uint64_t offset, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t got = uninterrupted([&] {
      return pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    });
    if (got < 0) fail("read", path_);
    if (got == 0) break;
    done += got;
  }
  return done;
}

void File::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t put =
        uninterrupted([&] { return write(descriptor_, bytes.data(), bytes.size()); });
    if (put < 0) fail("write", path_);
    bytes = bytes.subspan(put);
  }
}

// Only advice: whatever goes wrong is reported by sync().
void File::start_sync() { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::sync() {
  if (uninterrupted([&] { return fsync(descriptor_); }) != 0) fail("write", path_);
}

Folder::Folder(const std::filesystem::path& path) : handle_(-1, path.string()) {
  handle_.descriptor_ = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (const int code = errno; handle_.descriptor_ < 0) {
    throw InputError("cannot open the model folder {}: {}. Check the path.", path.string(),
                     std::generic_category().message(code));
  }
}

std::string Folder::path_of(const std::string& name) const {
  return std::filesystem::path(path()) / name;
}

std::vector<std::string> Folder::names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path(), error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) fail("list", path(), error.value());
  return names;
}

std::optional<File> Folder::open(const std::string& name) const {
  File file(-1, path_of(name));
  file.descriptor_ = openat(handle_.descriptor_, name.c_str(), O_RDONLY | O_CLOEXEC, 0);
  if (file.descriptor_ >= 0) return file;
  if (errno != ENOENT) fail("read", file.path());
  return std::nullopt;
}

File Folder::open_or_throw(const std::string& name, int flags, mode_t mode) {
  File file(-1, path_of(name));
  file.descriptor_ = openat(handle_.descriptor_, name.c_str(), flags | O_CLOEXEC, mode);
  if (file.descriptor_ < 0) fail("create", file.path());
  return file;
}

// Whoever opened it before it had its permissions could go on reading it afterwards.
File Folder::create(const std::string& name) {
  File file =
      open_or_throw(name, O_WRONLY | O_CREAT | O_TRUNC, permissions_ ? kOwnerOnly : kReadAndWrite);
  if (permissions_) permissions_->apply(file.descriptor_);
  return file;
}

void Folder::rename(const std::string& from, const std::string& to) {
  const std::string target = path_of(to);
  if (renameat(handle_.descriptor_, from.c_str(), handle_.descriptor_, to.c_str()) != 0) {
    fail("write", target);
  }
}

void Folder::remove(const std::string& name) noexcept {
  unlinkat(handle_.descriptor_, name.c_str(), 0);
}

// Some network file systems cannot sync a folder, and change its names on their server at once.
void Folder::sync() {
  if (uninterrupted([&] { return fsync(handle_.descriptor_); }) != 0 && errno != EINVAL) {
    fail("write", path());
  }
}

void Folder::require_writable(const std::string& name) const {
  const int descriptor = handle_.descriptor_;
  if (access(path().c_str(), W_OK | X_OK) != 0) fail("write in", path());
  struct stat folder, file;
  if (fstat(descriptor, &folder) != 0 ||
      fstatat(descriptor, name.c_str(), &file, AT_SYMLINK_NOFOLLOW) != 0) {
    return;
  }
  // A file's mode does not stop a rename over it. The folder's sticky bit does, and chattr +i.
  const uid_t user = geteuid();
  const bool is_anothers =
      (folder.st_mode & S_ISVTX) != 0 && user != 0 && user != folder.st_uid && user != file.st_uid;
  if (is_anothers || (access(path_of(name).c_str(), W_OK) != 0 && errno == EPERM)) {
    fail("replace", path_of(name), EPERM);
  }
}

// A file rather than the folder itself, because NFS shares a lock between machines only on a file
// that is open for writing.
std::optional<File> Folder::try_lock(const std::string& name) {
  while (true) {
    File file = open_or_throw(name, O_RDWR | O_CREAT, kReadAndWrite);
    if (flock(file.descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) return std::nullopt;
      fail("lock", file.path());
    }
    // If its last holder removed it after we had opened it, the lock keeps nobody out.
    struct stat locked, named;
    if (fstat(file.descriptor_, &locked) != 0) fail("lock", file.path());
    if (fstatat(handle_.descriptor_, name.c_str(), &named, 0) != 0) {
      if (errno != ENOENT) fail("lock", file.path());
    } else if (named.st_ino == locked.st_ino) {
      return file;
    }
  }
}

}  // namespace spate
