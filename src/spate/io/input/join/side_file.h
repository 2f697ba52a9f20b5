// The file of one --join, from its rows to a SideTable.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/io/input/source.h"
#include "spate/memory/allocator.h"

namespace spate::input {

// One value of --join. A path may have colons, and so the names may not.
struct JoinFlag {
  explicit JoinFlag(std::string_view text);

  std::string path;
  std::string key;        // the input's column
  std::string table_key;  // the table's
};

// For Header::require().
inline constexpr std::string_view kJoinKeyRole =
    "for --join, which takes FILE:COL=KEY if the table has another name for it";

// It holds the whole file in memory. Every rank reads all of it.
class SideFile {
 public:
  // `reading` is the input's, of which only the encoding and the options for columns apply.
  SideFile(std::string_view flag, const Reading& reading, TaskPool& pool);

  const JoinFlag& flag() const { return flag_; }
  // Spread over the table. Not empty.
  const std::vector<std::unique_ptr<Records>>& sample() const { return sample_; }
  // From now on a column goes by another name, wherever the table has none of that name.
  void rename(const std::string& own, const std::string& given);

  // Gives one of the schema's joins this table. Throws InputError at a bad row, or at a key that is
  // missing or has occurred before.
  void encode_into(Schema& schema, size_t join, Allocator& allocator, TaskPool& pool) const;

 private:
  std::unique_ptr<Records> parse(size_t chunk) const;
  void give_names(Records& records) const;
  [[noreturn]] void refuse_repeat(int64_t row, int64_t first) const;

  JoinFlag flag_;
  std::stop_token stop_;
  std::vector<Chunk> chunks_;
  std::vector<std::unique_ptr<Records>> sample_;
  std::map<std::string, std::string> names_;  // by their own, folded
};

}  // namespace spate::input
