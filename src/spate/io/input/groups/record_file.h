// Records on disk, which are written once and read a page at a time. The file has no name, so it
// goes when this does, however the process ends.

#pragma once

#include <cstdint>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/base/units.h"
#include "spate/io/input/groups/packer.h"

namespace spate::input {

// It throws IoError. After flush(), any number of threads may read.
class RecordFile {
 public:
  // A page ends with the record that takes it past this.
  static constexpr size_t kPageBytes = 64 * kKiB;

  // In the folder that TMPDIR names.
  RecordFile();
  ~RecordFile();
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;

  void add(Packed record);
  // Ends the page.
  void flush();

  int64_t pages() const { return std::ssize(ends_); }
  // Appends a page, whose records are runs for an Unpacker.
  void read(int64_t page, std::vector<std::byte>& bytes) const;
  // Each record is valid during its call only.
  void for_each(FunctionRef<void(Packed)> visit) const;

 private:
  int descriptor_;
  Packer page_;
  std::vector<int64_t> ends_;
};

// Views of the records of some pages.
std::vector<Packed> records_in(Packed pages);

}  // namespace spate::input
