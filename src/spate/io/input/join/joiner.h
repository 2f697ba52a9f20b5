// Gives a schema the side tables of --join.

#pragma once

#include <span>
#include <vector>

#include "spate/io/input/infer/profile.h"
#include "spate/io/input/join/side_file.h"

namespace spate::input {

// It reads the files when it is made. Its arguments must outlive it.
class Joiner {
 public:
  Joiner(const Reading& reading, Allocator& allocator, TaskPool& pool);

  std::span<SideFile> files() { return files_; }

  // For a schema that was inferred from these files, and from this sample of the input.
  Schema with_tables(Schema inferred, Sample sample) const;
  // For a stored schema. Each file replaces the table that has its key and its columns, and the
  // other tables stay.
  Schema with_newer_tables(Schema stored);

 private:
  const Notify& notify_;
  Allocator& allocator_;
  TaskPool& pool_;
  std::vector<SideFile> files_;
};

}  // namespace spate::input
