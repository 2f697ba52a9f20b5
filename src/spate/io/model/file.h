// The system calls that a model folder and other outputs are built on. Each failure is an IoError
// that names the path.

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace spate {

// Who may use a file. A file that replaces another takes that one's, so what was private stays so.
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

// An open file. It can still be read after it has been deleted, and by many threads at once.
class File {
 public:
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const;
  std::chrono::system_clock::time_point modified() const;

  // Returns how much it filled, which is less than all only at the end of the file.
  size_t read(uint64_t offset, std::span<std::byte> into) const;
  void append(std::span<const std::byte> bytes);

  // Lets the disk begin on what has been appended, without waiting for it.
  void start_sync();
  void sync();

 private:
  friend class Folder;

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// An open folder. Names are relative to it, so it never touches another that has taken its path.
class Folder {
 public:
  // Throws InputError if there is no such folder.
  explicit Folder(const std::filesystem::path& path);

  const std::string& path() const { return handle_.path(); }
  std::string path_of(const std::string& name) const;
  std::vector<std::string> names() const;

  // For reading. Empty if there is no such file.
  std::optional<File> open(const std::string& name) const;
  // For appending, in place of any file of that name.
  File create(const std::string& name);
  // Those of the files that create() makes from now on. Without any, the umask decides.
  void set_permissions(std::optional<Permissions> permissions) {
    permissions_ = std::move(permissions);
  }
  void rename(const std::string& from, const std::string& to);
  // A name that is not there, or cannot be removed, is left alone.
  void remove(const std::string& name) noexcept;
  // Makes the names that it now holds survive a loss of power.
  void sync();
  // Throws unless this user may put a new file at that name.
  void require_writable(const std::string& name) const;

  // Creates and locks a file, or is empty if someone else holds it. The system releases the lock
  // when the file is closed, however the process ends. The holder may remove the file.
  std::optional<File> try_lock(const std::string& name);

 private:
  File open_or_throw(const std::string& name, int flags, mode_t mode);

  File handle_;
  std::optional<Permissions> permissions_;
};

}  // namespace spate
