// A parsed chunk, as columns of text or numbers. It is all that encoding and inference see of a
// format.
//
// A number is the one that the cell's text would give, and the column's Spelling then makes the
// key. So one rule serves all formats, and a model keeps the rule that it was trained under.

#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/io/input/text/values.h"

namespace arrow {
class Array;
}

namespace spate::input {

class CsvSplitter;

// One column of a chunk. The values are untrimmed, and live as long as this and their Records.
struct Cells {
  std::vector<std::string_view> values;
  std::vector<int32_t> offsets;  // empty if each row has one value
  std::vector<float> weights;    // for each value; empty if all are 1
  std::pmr::monotonic_buffer_resource arena;

  bool is_list() const { return !offsets.empty(); }
  int64_t rows() const { return is_list() ? std::ssize(offsets) - 1 : std::ssize(values); }
  std::span<const std::string_view> of(int64_t row) const {
    if (!is_list()) return {&values[row], 1};
    return std::span(values).subspan(offsets[row], offsets[row + 1] - offsets[row]);
  }
  // The value must be one of `values`, not a copy.
  float weight_of(const std::string_view& value) const {
    return weights.empty() ? 1 : weights[&value - values.data()];
  }
  // A row's one value, trimmed, or "" if it has none or several.
  std::string_view single(int64_t row) const {
    return of(row).size() == 1 ? trim(of(row)[0]) : std::string_view();
  }

  void clear();
  // Keeps a copy of text that is not in the chunk.
  std::string_view store(std::string_view text);
};

// One column of a chunk whose cells are lists of floats. A missing item is NaN.
struct FloatLists {
  std::vector<float> values;
  std::vector<size_t> offsets = {0};

  // Empty if the row has none, which text may write as a lone NA.
  std::span<const float> of(int64_t row) const {
    const auto list = std::span(values).subspan(offsets[row], offsets[row + 1] - offsets[row]);
    return list.size() == 1 && std::isnan(list[0]) ? list.first(0) : list;
  }
};

// The bad rows of a chunk, and why the first of them is bad.
class Faults {
 public:
  void add(int64_t row, FunctionRef<std::string()> reason);

  bool has(int64_t row) const { return row < std::ssize(bad_) && bad_[row]; }
  int64_t count() const { return count_; }
  int64_t first() const { return first_; }
  const std::string& reason() const { return reason_; }

 private:
  std::vector<bool> bad_;
  int64_t count_ = 0;
  int64_t first_ = 0;
  std::string reason_;
};

// What a format knows of a column beyond its values.
enum class Hint {
  kNone,
  kLabel,
  kWeight,
  kId,
  kCount,
  kIntegersAreIds,
  kFloat32,
  kRowName,         // an index or a tag, which is read only if a flag names it
  kStruct,          // its fields are columns too, and it is itself only there to be kept or ignored
  kPartition,       // it comes from the name of a folder
  kFixedPartition,  // the same, but of one that the input merely lies in
};

class Header {
 public:
  enum class Style {
    kFlat,    // every row has one value in every column
    kTyped,   // a column may hold lists
    kSparse,  // rows name their own columns, so a column that a chunk lacks is empty
  };

  Header(std::string file_name, std::string_view format, Style style)
      : file_name_(std::move(file_name)), format_(format), style_(style) {}

  void add(std::string name, Hint hint = Hint::kNone);

  const std::string& file_name() const { return file_name_; }
  const std::string& format() const { return format_; }
  Style style() const { return style_; }
  const std::vector<std::string>& names() const { return names_; }
  Hint hint(size_t column) const { return hints_[column]; }

  // By its exact name, or else ignoring case and spaces. Throws if two columns have the name.
  std::optional<size_t> find(std::string_view name) const;
  // Throws if there is none. `role` continues "no column X", as in "for --label".
  size_t require(std::string_view name, std::string_view role) const;
  // A sentence that suggests --no-header if the names look like a row of data, or "".
  std::string_view header_advice() const;

 private:
  // Those that have a name. It is hashed, since a request of one row looks up every column.
  struct Places {
    size_t first;
    std::optional<size_t> second;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the library's name
  };
  using Index = std::unordered_map<std::string, Places, NameHash, std::equal_to<>>;

  std::string file_name_;
  std::string format_;
  Style style_;
  std::vector<std::string> names_;
  std::vector<Hint> hints_;
  Index exact_;
  Index folded_;
};

// Any number of threads may read it at once.
class Records {
 public:
  virtual ~Records() = default;

  // Replaces `cells` with a column. A bad row has a place in it like any other.
  virtual void read(size_t column, Cells& cells) const = 0;
  // A shortcut for a column that the file stores as one number a row: gives what parse_number()
  // would make of each cell, or NaN for an empty one. Returns false if the column has to be read as
  // text, as it does if any is 2^53 or more in size, where doubles no longer tell integers apart.
  virtual bool read_numbers(size_t /*column*/, std::vector<double>& /*numbers*/) const {
    return false;
  }
  // The same for a column that the file stores as lists of floats. It appends to `lists`.
  virtual bool read_float_lists(size_t /*column*/, FloatLists& /*lists*/) const { return false; }
  // Another shortcut: the cells of every column by rows, or null if they are not laid out so.
  virtual const CsvSplitter* by_rows() const { return nullptr; }
  // What the column holds if read() would refuse that, as in "lists of lists"; or "".
  virtual std::string unreadable(size_t /*column*/) const { return {}; }
  void require_readable(size_t column) const;
  // As read(), by name. Throws as Header::require(), unless rows name their own columns.
  virtual void read_named(std::string_view name, std::string_view role, Cells& cells) const;
  // Whether read_named() would find values of that name.
  virtual bool has(std::string_view name) const { return header->find(name).has_value(); }
  // As in "clicks.csv, line 7". It may be slow.
  virtual std::string where(int64_t row) const = 0;
  // The column as the file stores it, or null if that is as text.
  virtual std::shared_ptr<arrow::Array> typed(size_t /*column*/) const { return nullptr; }
  // The file's decimal mark or, if it leaves that open, a schema's.
  DecimalMark decimal_or(std::string_view stored) const;

  std::shared_ptr<const Header> header;
  int64_t rows = 0;
  int64_t rows_before = 0;  // in a stream, whose chunks may be too short to draw rows from
  Faults faults;            // rows that could not be parsed
  std::string delimiter;    // if the format has one
  DecimalMark decimal = DecimalMark::kLikelyPoint;  // as given, or as this file shows it
};

// A column that cannot be read, and what it holds.
struct UnreadableColumn {
  std::string name;
  std::string holds;
};

[[noreturn]] void refuse_columns(const std::string& file_name,
                                 std::span<const UnreadableColumn> columns);

// The first few of some values, quoted and joined for a message.
std::string quote_some(std::span<const std::string> values);

}  // namespace spate::input
