// What Encoder::encode() does with each kind of column.

#include <algorithm>
#include <cmath>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/encode/key_lists.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/encode/row_wise.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

using Kind = SchemaColumn::Kind;

std::string_view role_of(Kind kind) {
  if (kind == Kind::kLabel) return "to predict";
  return kind == Kind::kWeight ? "for --weight" : "that the model reads";
}

constexpr std::string_view kUsePredict = "to score rows that have no label, use spate predict";

std::string_view number_fault(Number::State state) {
  if (state == Number::State::kAmbiguous) {
    return "which could be read two ways. Pass --decimal point or --decimal comma";
  }
  if (state == Number::State::kOtherMark) {
    return "whose decimal mark is not the one in use. Correct it, or check --decimal";
  }
  return "but is read as numbers. Correct it, or train with the column in --categorical";
}

// A column that a request gives once for all its rows has one view in each.
bool is_same_view(std::string_view a, std::string_view b) {
  return a.data() == b.data() && a.size() == b.size();
}

// Most IDs are a few bytes, whose hash takes less time than a call.
[[gnu::flatten]] void hash_ids(std::span<const std::string_view> values,
                               std::span<const int32_t> rows, uint64_t seed, Spelling spelling,
                               std::span<uint64_t> keys, int64_t cell, int64_t fields) {
  std::string scratch;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string_view value = values[rows[i]];
    keys[cell] = i > 0 && is_same_view(value, values[rows[i - 1]])
                     ? keys[cell - fields]
                     : key_of(spell_id(value, spelling, scratch), seed);
    cell += fields;
  }
}

}  // namespace

// One call of encode(). It works a column at a time.
class Encoder::Run {
 public:
  Run(const Encoder& encoder, const Records& records, Form form, Block& block)
      : e_(encoder),
        records_(records),
        raw_(form == Form::kRaw),
        block_(block),
        decimal_(records.decimal_or(encoder.decimal_)),
        rows_(block.rows),
        keys_(block.keys.host<uint64_t>()),
        numbers_(block.numbers.host<float>()) {}

  void run() {
    if (raw_) block_.raw_numbers.assign(rows_.size() * (e_.raw_numbers_ + e_.times_), NAN);
    block_.labels.resize(rows_.size() * e_.shape_.targets);
    for (const Join& join : e_.joins_) look_up(join);
    const bool simple_are_done = !raw_ && encode_simple_columns();
    for (const Plan& plan : e_.plans_) {
      if (simple_are_done && plan.is_simple()) continue;
      if (plan.joined != nullptr || plan.vector) {
        plan.vector ? encode_vectors(plan, *plan.vector) : copy_joined(plan);
        continue;
      }
      if (lacks(plan, Kind::kWeight)) {
        block_.weights.assign(rows_.size(), 1);
        continue;
      }
      if (lacks(plan, Kind::kLabel)) refuse_unlabelled_table(plan);
      if (encode_typed(plan)) continue;
      read(plan.column);
      // clang-format off
      switch (plan.column.kind) {
        case Kind::kLabel:
          e_.targets_[plan.target].is_regression() ? encode_regression_labels(plan) : encode_labels(plan);
          break;
        case Kind::kWeight: encode_weights(plan); break;
        case Kind::kId: encode_ids(plan); break;
        case Kind::kNumber:
        case Kind::kInteger:
          for (size_t item = 0; item < plan.coders.size(); ++item) encode_numbers(plan, item);
          break;
        default: encode_times(plan);
      }
      // clang-format on
    }
    if (!lists_.empty()) merge_lists(lists_, e_.shape_.fields(), block_, e_.allocator_);
  }

 private:
  // Whether this is the schema's own label or weight, and the rows do not have it.
  bool lacks(const Plan& plan, Kind role) const {
    return plan.column.kind == role && !plan.by_flag && !records_.header->find(plan.column.name);
  }

  // Where rows name their own columns, one that has no label is just a bad row.
  void refuse_unlabelled_table(const Plan& plan) const {
    const Header& header = *records_.header;
    if (header.style() == Header::Style::kSparse) return;
    throw InputError(
        "{} has no column {} for the label. Its columns are {}. Name the label with {} or, "
        "{}.{}",
        header.file_name(), quote(plan.column.name), quote_some(header.names()),
        e_.targets_[plan.target].is_regression() ? "--regress" : "--label", kUsePredict,
        header.header_advice());
  }

  void read(const SchemaColumn& column) {
    if (column.is_dropped() ||
        (column.presence == SchemaColumn::Presence::kOptional && !records_.has(column.name))) {
      cells_.clear();
      return cells_.values.resize(records_.rows);
    }
    records_.read_named(column.name, role_of(column.kind), cells_);
    // Hive writes a list of one item as that item.
    if (records_.header->style() == Header::Style::kFlat && records_.delimiter != "\x01" &&
        lacks_separator(column, cells_.values)) {
      throw InputError(
          "{}: the model reads column {} as a list. Say what parts its items here, with --list "
          "COL:SEP",
          records_.header->file_name(), quote(column.name));
    }
    split_lists(column, column.is_list(), decimal_, cells_, block_.faults);
    if (column.presence != SchemaColumn::Presence::kOptional) return;
    for (int64_t row = 0; row < records_.rows; ++row) {
      if (!hides(column, row)) continue;
      const auto values = cells_.of(row);
      std::fill_n(cells_.values.begin() + (values.data() - cells_.values.data()), values.size(),
                  std::string_view());
    }
  }

  bool hides(const SchemaColumn& column, int64_t row) const {
    return e_.hides_optional_ && column.presence == SchemaColumn::Presence::kOptional &&
           mix(records_.rows_before + row) % 4 == 0;
  }

  uint64_t& key(size_t i, const Plan& plan, size_t field = 0) {
    return keys_[i * e_.shape_.fields() + plan.first_field + field];
  }

  double& raw_number(size_t i, size_t column) {
    return block_.raw_numbers[i * (e_.raw_numbers_ + e_.times_) + column];
  }

  // Whether the row has that many values, or none. If not, it becomes bad.
  bool check_length(int32_t row, const SchemaColumn& column, size_t length) {
    const size_t found = cells_.of(row).size();
    if (found == length || found == 0 || (found == 1 && cells_.single(row).empty())) return true;
    block_.faults.add(row, [&] {
      return fmt::format(
          "column {} has {} values where {} is expected. Correct it, or train with the column in "
          "--categorical",
          quote(column.name), found, length);
    });
    return false;
  }

  std::string_view only_value(int32_t row, const SchemaColumn& column) {
    return check_length(row, column, 1) ? cells_.single(row) : std::string_view();
  }

  float& label(size_t i, const Plan& plan) {
    return block_.labels[i * e_.shape_.targets + plan.target];
  }

  // Returns false if they are still to be encoded. So they are if anything is wrong with them, for
  // faults are told in the order of the columns.
  bool encode_simple_columns() {
    const CsvSplitter* text = records_.by_rows();
    if (text == nullptr) return false;
    SimpleColumns columns;
    for (const Plan& plan : e_.plans_) {
      if (!plan.is_simple()) continue;
      const std::optional<size_t> at = records_.header->find(plan.column.name);
      if (!at) return false;
      if (plan.coders.empty()) {
        columns.ids.push_back({*at, plan.first_field, plan.seeds[0], plan.column.spelling});
      } else {
        columns.numbers.push_back({*at, plan.first_field, plan.first_number, plan.coders.data()});
      }
    }
    return encode_row_wise(*text, columns, decimal_, e_.shape_, block_);
  }

  // A column that the file stores as numbers needs no text, unless a row is bad and its message has
  // to quote that. Returns false if the column is still to be encoded.
  bool encode_typed(const Plan& plan) {
    const Kind kind = plan.column.kind;
    const bool is_one_number =
        kind == Kind::kLabel || kind == Kind::kWeight || (kind != Kind::kId && plan.is_simple());
    if (raw_ || !is_one_number || records_.header->style() != Header::Style::kTyped) return false;
    const std::optional<size_t> column = records_.header->find(plan.column.name);
    if (!column || !records_.read_numbers(*column, typed_)) return false;

    if (kind == Kind::kWeight) {
      block_.weights.resize(rows_.size());
      return set_each_typed([&](size_t i, Number number) { return set_weight(i, number); });
    }
    if (kind != Kind::kLabel) {
      for (size_t i = 0; i < rows_.size(); ++i)
        set_number(i, plan, 0, plan.coders[0].code(typed_[rows_[i]]));
      return true;
    }
    if (e_.targets_[plan.target].is_regression())
      return set_each_typed(
          [&](size_t i, Number number) { return set_regression_label(i, plan, number); });
    return set_each_typed([&](size_t i, Number number) {
      const bool is_bit = number.value == 0 || number.value == 1;
      return is_bit && set_label(i, plan, number.value == 1 ? "1" : "0");
    });
  }

  template <class Set>
  bool set_each_typed(Set set) {
    for (size_t i = 0; i < rows_.size(); ++i) {
      const double value = typed_[rows_[i]];
      if (std::isnan(value) || !set(i, {Number::State::kValue, value})) return false;
    }
    return true;
  }

  // These three return whether the value is sound.
  bool set_regression_label(size_t i, const Plan& plan, Number number) {
    const Target& target = e_.targets_[plan.target];
    label(i, plan) = static_cast<float>((number.value - target.mean) / target.deviation);
    return is_regression_label(number) && !std::isinf(label(i, plan));
  }

  bool set_label(size_t i, const Plan& plan, std::string_view text) {
    const std::optional<bool> positive = e_.labels_.is_positive(text);
    label(i, plan) = positive == true ? 1 : 0;
    return positive.has_value();
  }

  bool set_weight(size_t i, Number number) {
    block_.weights[i] = static_cast<float>(number.value / e_.weight_unit_);
    return is_weight(number) && !std::isinf(block_.weights[i]);
  }

  void set_number(size_t i, const Plan& plan, size_t item, const CodedNumber& coded) {
    const size_t keys = plan.coders[item].keys();
    numbers_[i * e_.shape_.numbers + plan.first_number + item] = coded.value;
    if (keys > 0) key(i, plan, item) = coded.keys[0];
    if (keys > 1) key(i, plan, 1) = coded.keys[1];
  }

  void encode_regression_labels(const Plan& plan) {
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::string_view text = only_value(rows_[i], plan.column);
      const Number number = parse_quantity(text, decimal_);
      if (set_regression_label(i, plan, number)) continue;
      if (number.state == Number::State::kAmbiguous || number.state == Number::State::kOtherMark) {
        refuse_number(rows_[i], plan.column, text, number.state);
      } else {
        block_.faults.add(rows_[i], [&] {
          return fmt::format("the target in column {} is {}. It must be a finite number",
                             quote(plan.column.name), text.empty() ? "missing" : quote(text));
        });
      }
    }
  }

  void encode_labels(const Plan& plan) {
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::string_view text = only_value(rows_[i], plan.column);
      if (!set_label(i, plan, text)) {
        block_.faults.add(rows_[i], [&] {
          const std::string refusal = e_.labels_.refusal(plan.column.name, text);
          const bool none = std::ranges::all_of(cells_.values, &std::string_view::empty);
          return none ? fmt::format("{} or, {}", refusal, kUsePredict) : refusal;
        });
      }
    }
  }

  void encode_weights(const Plan& plan) {
    block_.weights.resize(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::string_view text = only_value(rows_[i], plan.column);
      const Number number = parse_quantity(text, decimal_);
      if (set_weight(i, number)) continue;
      if (number.state == Number::State::kAmbiguous || number.state == Number::State::kOtherMark) {
        refuse_number(rows_[i], plan.column, text, number.state);
      } else {
        block_.faults.add(rows_[i], [&] {
          return fmt::format("the weight in column {} is {}. It must be a number, 0 or more",
                             quote(plan.column.name), quote(text));
        });
      }
    }
  }

  void encode_ids(const Plan& plan) {
    const uint64_t seed = plan.seeds[0];
    if (cells_.is_list()) {
      const Pooling pooling = plan.column.sum ? Pooling::kSum : Pooling::kMean;
      lists_.push_back(hash_lists(cells_, rows_, plan.first_field, seed, plan.column.spelling,
                                  raw_ ? Pooling::kAsGiven : pooling));
      return;
    }
    hash_ids(cells_.values, rows_, seed, plan.column.spelling, keys_, plan.first_field,
             e_.shape_.fields());
  }

  void encode_numbers(const Plan& plan, size_t item) {
    const NumberCoder& coder = plan.coders[item];
    const size_t length = plan.coders.size();
    std::string_view last;
    CodedNumber coded;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const auto values = cells_.of(rows_[i]);
      const bool whole = values.size() == length;
      if (!whole) check_length(rows_[i], plan.column, length);
      const std::string_view text = whole ? values[item] : std::string_view();
      if (i == 0 || !is_same_view(text, last)) coded = coder.code(last = text, decimal_);
      if (coded.state > Number::State::kMissing) {
        refuse_number(rows_[i], plan.column, trim(text), coded.state);
      }
      set_number(i, plan, item, coded);
      if (raw_ && coded.state == Number::State::kValue) {
        raw_number(i, plan.first_raw_number + item) =
            parse_feature(trim(text), decimal_, plan.column.spelling).value;
      }
    }
  }

  std::span<float> numbers_of(size_t i, const Plan& plan) {
    return numbers_.subspan(i * e_.shape_.numbers + plan.first_number, plan.column.scales.size());
  }

  FloatLists read_vectors(const SchemaColumn& column) {
    const std::optional<size_t> place = records_.header->find(column.name);
    if (FloatLists lists; place && !column.is_dropped() && records_.read_float_lists(*place, lists))
      return lists;
    read(column);
    return parse_float_lists(cells_, decimal_,
                             [&](int64_t row, std::string_view text, Number::State state) {
                               refuse_number(static_cast<int32_t>(row), column, text, state);
                             });
  }

  void encode_vectors(const Plan& plan, const VectorCoder& coder) {
    const FloatLists lists = read_vectors(plan.column);
    for (size_t i = 0; i < rows_.size(); ++i) {
      std::span<const float> values = lists.of(rows_[i]);
      if (hides(plan.column, rows_[i])) values = {};
      if (!values.empty() && values.size() != coder.means.size()) {
        block_.faults.add(rows_[i], [&] {
          return fmt::format(
              "column {} has {}, but is read as vectors of {}. Correct it, or leave it empty",
              quote(plan.column.name), counted(std::ssize(values), "value"), coder.means.size());
        });
        values = {};
      }
      coder.code(values, numbers_of(i, plan));
      if (raw_) std::ranges::copy(values, &raw_number(i, plan.first_raw_number));
    }
  }

  void look_up(const Join& join) {
    const SideTable& table = table_of(join);
    const std::vector<uint64_t> keys = join_keys(join, records_, join.key, block_.faults);
    std::vector<int32_t>& found = side_rows_.emplace_back();
    for (const int32_t row : rows_) {
      found.push_back(table.row_of(keys[row]));
      if (raw_) block_.join_keys.push_back(keys[row]);
    }
  }

  void copy_joined(const Plan& plan) {
    const SideColumn& kept = *plan.joined;
    const std::vector<int32_t>& side_rows = side_rows_[*plan.column.join];
    const size_t fields = kept.offsets.empty() ? plan.seeds.size() : 0;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::span<float> numbers = numbers_of(i, plan);
      std::copy_n(kept.numbers.data() + side_rows[i] * numbers.size(), numbers.size(),
                  numbers.begin());
      for (size_t field = 0; field < fields; ++field)
        key(i, plan, field) = kept.keys[side_rows[i] * fields + field];
    }
    if (kept.offsets.empty()) return;
    KeyLists& lists = lists_.emplace_back(plan.first_field);
    for (const int32_t row : side_rows) {
      for (int32_t item = kept.offsets[row]; item < kept.offsets[row + 1]; ++item) {
        lists.keys.push_back(kept.keys[item]);
        lists.weights.push_back(kept.weights[item]);
      }
      lists.offsets.push_back(static_cast<int32_t>(lists.keys.size()));
    }
  }

  [[gnu::cold]] void refuse_number(int32_t row, const SchemaColumn& column, std::string_view text,
                                   Number::State state) {
    block_.faults.add(row, [&] {
      return fmt::format("column {} has {}, {}", quote(column.name), quote(text),
                         number_fault(state));
    });
  }

  void encode_times(const Plan& plan) {
    TimeReader times(cells_.values, e_.date_order_, prefers_epochs(plan.column.spelling));
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::string_view text = only_value(rows_[i], plan.column);
      std::optional<Moment> moment = times.written(text);
      if (!moment) moment = times.in_digits(text);
      if (!moment && !is_missing(text) && !is_zero_time(text)) {
        block_.faults.add(rows_[i], [&] {
          return fmt::format(
              "column {} has {}, but is read as dates. {}", quote(plan.column.name), quote(text),
              DateOrders().add(text) ? "Pass --date-order dmy, mdy or ymd"
                                     : "Correct it, or train with the column in --categorical");
        });
      }
      if (raw_ && moment) raw_number(i, e_.raw_numbers_ + plan.times_before) = moment->seconds;
      for (size_t field = 0; field < plan.seeds.size(); ++field) {
        const uint64_t seed = plan.seeds[field];
        key(i, plan, field) =
            moment ? key_of_index(field == 0 ? moment->weekday() : moment->hour(), seed)
                   : key_of("", seed);
      }
    }
  }

  const Encoder& e_;
  const Records& records_;
  const bool raw_;
  Block& block_;
  const DecimalMark decimal_;
  const std::span<const int32_t> rows_;
  const std::span<uint64_t> keys_;
  const std::span<float> numbers_;
  Cells cells_;
  std::vector<double> typed_;
  std::vector<KeyLists> lists_;
  std::vector<std::vector<int32_t>> side_rows_;  // for each join, of each row
};

Block Encoder::encode(const Records& records, std::vector<int32_t> rows, Form form) const {
  const int64_t count = std::ssize(rows);
  Block block{.rows = std::move(rows), .faults = records.faults};
  block.keys = Tensor(allocator_, Place::host(), DType::kUint64, {count * shape_.fields()});
  block.numbers = Tensor(allocator_, Place::host(), DType::kFloat32, {count, shape_.numbers});
  Run(*this, records, form, block).run();
  return block;
}

}  // namespace spate::input
