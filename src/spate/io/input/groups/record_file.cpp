#include "spate/io/input/groups/record_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace spate::input {
namespace {

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return folder != nullptr && *folder != 0 ? folder : "/tmp";
}

[[noreturn]] void fail_to_spill(std::string_view verb) {
  const std::string cause = std::generic_category().message(errno);
  throw IoError("cannot {} a temporary file in {}: {}. Set TMPDIR to a folder that has room.", verb,
                temporary_folder(), cause);
}

// `move` is pread() or pwrite().
void move_all(std::string_view verb, auto move, int descriptor, auto bytes, int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = move(descriptor, bytes.data(), bytes.size(), offset);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) fail_to_spill(verb);
    bytes = bytes.subspan(moved);
    offset += moved;
  }
}

int open_nameless() {
  std::string path = temporary_folder() + "/spate-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_to_spill("make");
  unlink(path.c_str());
  return descriptor;
}

}  // namespace

RecordFile::RecordFile() : descriptor_(open_nameless()) {}

RecordFile::~RecordFile() { close(descriptor_); }

void RecordFile::add(Packed record) {
  if (record.size() > UINT32_MAX)
    throw InputError("the rows of one user or group take over 4 GiB. Leave some columns out.");
  if (page_.put_run(record).bytes().size() >= kPageBytes) flush();
}

void RecordFile::flush() {
  if (page_.bytes().empty()) return;
  const int64_t start = ends_.empty() ? 0 : ends_.back();
  move_all("write", pwrite, descriptor_, page_.bytes(), start);
  ends_.push_back(start + std::ssize(page_.bytes()));
  page_.clear();
}

void RecordFile::read(int64_t page, std::vector<std::byte>& bytes) const {
  const int64_t start = page > 0 ? ends_[page - 1] : 0;
  const size_t size = ends_[page] - start;
  bytes.resize(bytes.size() + size);
  move_all("read", pread, descriptor_, std::span(bytes).last(size), start);
}

void RecordFile::for_each(FunctionRef<void(Packed)> visit) const {
  std::vector<std::byte> bytes;
  for (int64_t page = 0; page < pages(); ++page, bytes.clear()) {
    read(page, bytes);
    for (const Packed record : records_in(bytes)) visit(record);
  }
}

std::vector<Packed> records_in(Packed pages) {
  std::vector<Packed> records;
  for (Unpacker all(pages); !all.done();) records.push_back(all.get_run());
  return records;
}

}  // namespace spate::input
