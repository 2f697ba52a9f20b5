// What each column of the input is and how it is transformed. It is stored in the model, so that
// scoring reads raw files exactly as training did. A plain value.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spate/objectives/objective.h"

namespace spate {

namespace input {
class Catalogue;
class SideTable;
}  // namespace input

// How the values of one numeric column become a tame value and a bucket. An element of a vector
// has only a mean and a deviation, of the values as they are.
struct NumberScale {
  double unit = 1;            // below this size values are left linear; above it, logarithmic
  double mean = 0;            // of the values so compressed
  double deviation = 1;       // likewise
  std::vector<double> edges;  // ascending; a value's bucket is the number of edges below it

  friend bool operator==(const NumberScale&, const NumberScale&) = default;
};

// How the sample wrote a column's values, which settles what other spellings of them mean.
enum class Spelling {
  kLiteral,  // of a model of format 1, which knows only that 42.0 is 42 and TRUE is true
  kText,
  kNumber,
  kEpoch,  // times since 1970 that reach 2032, so 2024031514 is not a date and an hour
  kWords,  // free text, which is read as a list of its words
  kTrueFalse,
  kYesNo,
  kOneZero,
  kTF,
  kYN,
};

// As in "text" and "yes/no".
std::string_view format_as(Spelling spelling);

struct SchemaColumn {
  // Each of the schema's targets has a column of kLabel. That of kGroup has the requests within
  // which rows are ranked, or a recommender's users.
  enum class Kind {
    kIgnored,
    kLabel,
    kWeight,
    kGroup,
    kId,
    kNumber,
    kInteger,
    kDate,
    kTimestamp,
    kVector
  };

  // Whether input has to have a feature's column. One that is dropped keeps its fields and numbers,
  // which are missing in every row.
  enum class Presence { kRequired, kOptional, kDropped };

  std::string name;
  Kind kind = Kind::kIgnored;
  std::vector<NumberScale> scales;  // one for a number, several for a list of fixed length
  Spelling spelling = Spelling::kText;

  std::string separator;         // between the items of a list in text
  std::string weight_separator;  // between an item and its weight
  bool sum = false;              // whether a list is pooled by its sum rather than its mean
  bool ignores_weights = false;  // what comes with its items is a time
  std::string shares;  // the namespace that it has in common with others, if any: one's name

  bool may_be_id = false;      // of integers: they keep their exact IDs under --numbers plain
  std::optional<size_t> join;  // which of the schema's joins gives it, if the rows do not

  Presence presence = Presence::kRequired;
  bool of_item = false;  // in a recommender, it is a feature of the item's tower and not the user's

  // What the sample showed.
  double mean_length = 1;  // of the rows that have values
  double missing_share = 0;
  int64_t distinct = 0;
  bool per_row = false;   // nearly every row had a value of its own
  bool weighted = false;  // its items had weights

  bool is_feature() const { return kind >= Kind::kId; }
  bool is_list() const { return mean_length > 1 || !separator.empty() || is_text(); }
  bool is_dropped() const { return presence == Presence::kDropped; }
  bool is_text() const { return spelling == Spelling::kWords; }

  friend bool operator==(const SchemaColumn&, const SchemaColumn&) = default;
};

std::string_view format_as(SchemaColumn::Kind kind);
std::string_view format_as(SchemaColumn::Presence presence);

// The namespace of one field's keys.
struct KeySpace {
  std::string name;      // "user", "age:bucket", "time:hour"
  bool per_row = false;  // like an impression ID, so a key should need two sightings
  bool is_list = false;
};

// A side table. Each row of the input takes the columns of the table's row that has its key.
struct Join {
  std::string key;                      // the input's column
  Spelling spelling = Spelling::kText;  // of the keys, on both sides
  int64_t rows = 0;
  std::string digest;  // of the table as it was read, in any order of its rows
  // It is stored beside the schema, so it is null in one that has come from JSON.
  std::shared_ptr<const input::SideTable> table;
  // Its rows' keys as they were written, if they are a recommender's items and it has just been
  // read.
  std::shared_ptr<const std::vector<std::string>> ids;

  friend bool operator==(const Join& a, const Join& b) {
    return a.key == b.key && a.spelling == b.spelling && a.digest == b.digest;
  }
};

// What more a recommender knows of its rows, each of which is a user taking an item.
struct EventColumns {
  std::string item;
  std::string time;  // empty if events have no order
  // Once training has read the events. The catalogue is stored as a side table is.
  int64_t items = 0;
  double latest = 0;  // the time of the latest event that the model has learnt
  std::shared_ptr<const input::Catalogue> catalogue;

  friend bool operator==(const EventColumns& a, const EventColumns& b) {
    return a.item == b.item && a.time == b.time;
  }
};

// Two fields of single IDs whose combination has a key, and counts, of its own.
using Cross = std::pair<int64_t, int64_t>;
// The namespace of all those keys. Only fields before it can be crossed.
inline constexpr uint16_t kCrossSpace = 255;

struct Schema {
  std::vector<SchemaColumn> columns;  // all of the input's, in its order, and its side tables'
  bool embed_numbers = true;          // numbers give IDs as well as values
  std::string format;                 // of the first file
  bool no_header = false;
  std::vector<std::string> partitions;  // the columns that came from the names of folders
  std::string delimiter;                // of the first file, if it has one
  std::string date_order;
  std::string decimal;  // "point" or "comma", if it was given or the sample showed it

  std::vector<Target> targets;        // regression targets come last
  std::vector<std::string> positive;  // the labels' values, in lower case
  std::vector<std::string> negative;
  double mean_weight = 1;  // in the sample; training divides weights by it
  int64_t sampled_rows = 0;
  std::vector<Join> joins;

  std::vector<Cross> crosses;
  std::optional<EventColumns> events;  // of a recommender, which has no targets

  // Whether its one target is ranked within groups.
  bool ranks() const { return !events && find(SchemaColumn::Kind::kGroup) != nullptr; }

  // The width of a batch: cells a row, and normalised values a row. Either may be 0.
  int64_t fields() const;
  int64_t numbers() const;
  // One for each field, in order. BatchKeys::spaces indexes this, at the first of each name.
  std::vector<KeySpace> spaces() const;
  std::vector<KeySpace> spaces(const SchemaColumn& column) const;

  // Each field of lists that shares its namespace with one of single IDs, and the first of those.
  std::vector<std::pair<int64_t, int64_t>> histories() const;
  // Where each vector column lies among a row's numbers: its first, and its length.
  std::vector<std::pair<int64_t, int64_t>> vectors() const;
  // The names of the regression targets, or of the others.
  std::vector<std::string> target_names(bool regression) const;

  // How many columns there are, if a list of numbers counts as that many.
  int64_t width() const;
  // The first column of a kind, or null.
  const SchemaColumn* find(SchemaColumn::Kind kind) const;
  // The column of this name, exactly or else in any letter case, or null.
  const SchemaColumn* find(std::string_view name) const;
  // Whether a column of the input by this name gives features, itself or as the key of a join.
  bool has_feature(std::string_view name) const;
  std::vector<std::string> names() const;
  // Whether values are read as in format 1, so that such a model keeps its scores.
  bool is_literal() const;

  // An aligned table of the columns, each line ending in a newline.
  std::string describe() const;

  friend bool operator==(const Schema&, const Schema&) = default;
};

void to_json(nlohmann::json& json, const Schema& schema);
// Throws InputError unless the schema is one that training could have written.
void from_json(const nlohmann::json& stored, Schema& schema);

}  // namespace spate
