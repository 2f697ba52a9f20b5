// What a user can say about the input. Whatever is left empty is inferred.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace spate {

class Frame;
using Frames = std::map<std::string, std::shared_ptr<const Frame>>;

// Dataset checks the values, and its messages name the flags.
struct InputOptions {
  // How files are read. These apply to scoring too.
  std::string format;              // one of input_formats()
  std::string encoding;            // any that iconv knows; UTF-8 by default
  std::string delimiter;           // between the values of a row
  std::string decimal;             // "point" or "comma", for numbers such as 1,234
  std::string date_order;          // "dmy", "mdy" or "ymd", for dates such as 01/02/2024
  bool no_header = false;          // the columns are then c1, c2, ...
  std::vector<std::string> slots;  // the names of a multislot file's slots
  int64_t max_bad_rows = 0;        // how many rows may be skipped

  // Which columns play a part. With a stored schema, `label`, `regress` and `weight` name the
  // columns in this input, and label values add to those that it knows.
  std::vector<std::string> label;    // columns that say yes or no
  std::vector<std::string> regress;  // regression targets
  std::vector<std::string> positive;
  std::vector<std::string> negative;  // by default, the sample's other label values
  std::string weight;
  std::string time;  // the latest rows by this column are held out; or "none"

  // For a model that ranks rows within groups. The first takes the place of `label`.
  std::string rank;
  std::string group;
  // For a recommender, whose rows are events and have no label. `time` then gives their order.
  std::string user;
  std::string item;

  // How a schema is inferred. A stored schema has settled these, but `list` may give separators.
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  std::vector<std::string> ignore;
  std::string numbers = "embed";   // or "plain"
  std::vector<std::string> list;   // COL:SEP, or COL:SEP:SEP2 for items such as id=weight
  std::vector<std::string> share;  // each is COL,COL,...: columns with one namespace of IDs
  std::string pooling;             // "sum" or "mean"; by default, sum only if items have weights
  std::vector<std::string> text;   // columns of free text

  // FILE:COL, or FILE:COL=KEY if the table has another name for it. With a stored schema, each
  // replaces a table that it has.
  std::vector<std::string> join;

  Frames frames;  // a path that is one of these names means that frame, not a file
};

std::vector<std::string> input_formats();

// A program that may have read s3:// calls this before main() returns, and reads no more after it.
// A static destructor would be too late: Arrow's own statics may be gone by then.
void close_s3();

}  // namespace spate

namespace spate::input {

// Refuses input options that could not be right for any file.
void check_options(const InputOptions& options);

}  // namespace spate::input
