#include "spate/io/input/infer/profile.h"

#include <algorithm>
#include <cmath>

#include "spate/base/deduplicator.h"
#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/lists.h"
#include "spate/io/input/encode/scale.h"
#include "spate/io/input/infer/column_names.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

using Kind = SchemaColumn::Kind;

// With this share of numbers or dates, a column's other values are taken for faults, not for IDs.
bool nearly_all(int64_t some, int64_t all) { return some > 0 && 10 * some >= 9 * all; }

class Profile {
 public:
  Profile(Sample sample, const Prior& prior, std::string_view usual_decimal,
          TargetOutcomes outcomes)
      : prior_(prior),
        outcomes_(outcomes),
        only_ids_(prior.asked == Prior::Asked::kCategorical ||
                  (prior.hint == Hint::kId && prior.asked == Prior::Asked::kNothing)) {
    Cells cells;
    for (const auto& records : sample) {
      const DecimalMark decimal = records->decimal_or(usual_decimal);
      Faults faults = records->faults;
      records->read_named(prior.column.name, "that the first file has", cells);
      split_lists(prior.column, decimal, cells, faults);
      weighted_ = weighted_ || !cells.weights.empty();
      for (int64_t row = 0; row < records->rows; ++row, ++sample_row_) {
        if (!faults.has(row)) add_row(cells.of(row), decimal);
      }
    }
  }

  Finding conclude() {
    Finding finding{.column = prior_.column};
    SchemaColumn& column = finding.column;
    column.weighted = weighted_;
    column.kind = choose_kind();
    const bool is_id = column.kind == Kind::kId;
    if (filled_rows_ > 0) column.mean_length = share(items_, filled_rows_);
    column.missing_share =
        share(rows_ - filled_rows_ + (is_id || longest_ > 1 ? 0 : words_), rows_);
    column.distinct = count_distinct();
    column.per_row = (is_id || column.kind == Kind::kInteger) && std::ssize(keys_) >= 100 &&
                     share(column.distinct, std::ssize(keys_)) >= 0.99;
    if (is_id) advise(finding.notices);
    if (!first_grouped_.empty() && (column.kind == Kind::kInteger || (is_id && is_named_id()))) {
      finding.notices.push_back(
          fmt::format("column {} has values such as {}, each read as one value. If they are "
                      "lists, pass --list "
                      "COL:SEP",
                      quote(column.name), quote(first_grouped_)));
    }
    if (column.kind == Kind::kNumber || column.kind == Kind::kInteger) {
      numbers_at_.resize(std::max<size_t>(1, longest_));
      for (auto& values : numbers_at_) column.scales.push_back(fit_scale(std::move(values)));
    }
    if (column.kind == Kind::kDate || column.kind == Kind::kTimestamp) {
      finding.needs_date_order = two_way_dates_ > 0;
      if (day_first_ != month_first_)
        finding.date_order = day_first_ > month_first_ ? "dmy" : "mdy";
    }
    return finding;
  }

 private:
  static double share(int64_t some, int64_t all) {
    return static_cast<double>(some) / static_cast<double>(std::max<int64_t>(all, 1));
  }

  void add_row(std::span<const std::string_view> values, DecimalMark decimal) {
    ++rows_;
    if (values.empty() || (values.size() == 1 && trim(values[0]).empty())) return;
    ++filled_rows_;
    items_ += std::ssize(values);
    shortest_ = std::min(shortest_, values.size());
    longest_ = std::max(longest_, values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string_view text = trim(values[i]);
      if (text.empty()) continue;
      keys_.push_back(key_of(id_text(text), 0));
      if (!only_ids_) add_value(text, i, decimal);
    }
  }

  void add_value(std::string_view text, size_t place, DecimalMark decimal) {
    const Number number = parse_number(text, decimal);
    if (number.state == Number::State::kMissing) {
      ++words_;
      return;
    }
    if (number.state == Number::State::kText) return add_text(text);
    ++numbers_;
    if (number.state != Number::State::kValue) {
      ++fractions_;
      return;
    }
    if (number.value != std::trunc(number.value)) ++fractions_;
    if (text.contains('.')) ++pointed_;
    // A double cannot tell such integers apart.
    if (is_integer(text) && (has_leading_zero(text) || std::abs(number.value) >= 0x1p53)) ++codes_;
    if (names_time_ && parse_epoch(text)) ++epochs_;
    if (names_time_ && is_zero_time(text)) ++zero_times_;
    if (first_grouped_.empty() && text.find_first_of(" ,") == 3 && text.size() >= 7)
      first_grouped_ = text;
    if (place >= numbers_at_.size()) numbers_at_.resize(place + 1);
    numbers_at_[place].push_back(number.value);
    if (place == 0) rows_of_numbers_.push_back(sample_row_);
  }

  void add_text(std::string_view text) {
    if (texts_++ == 0) first_text_ = text;
    if (text.find_first_of("|^;") != std::string_view::npos || text.starts_with('[')) ++joined_;
    const auto day_first = parse_moment(text, "dmy");
    const auto month_first = parse_moment(text, "mdy");
    if (!day_first && !month_first) return;
    ++dates_;
    timed_ = timed_ || (day_first ? day_first : month_first)->has_time;
    if (day_first) ++day_first_;
    if (month_first) ++month_first_;
    if (!parse_moment(text, "")) ++two_way_dates_;
  }

  Kind choose_kind() const {
    const bool asked = prior_.asked == Prior::Asked::kNumeric;
    if (only_ids_ || (weighted_ && !asked)) return Kind::kId;
    const int64_t values = numbers_ + texts_;
    if (longest_ > 1) {
      const bool floats = nearly_all(numbers_, values) && (fractions_ > 0 || pointed_ == numbers_);
      if ((asked || floats) && shortest_ == longest_) return Kind::kNumber;
      if (!asked && !(floats && fractions_ > 0)) return Kind::kId;
      throw InputError(
          "column {} holds lists of {} to {} numbers, but a list of numbers must have one length. "
          "Pad them, or name the column in --categorical or --ignore",
          quote(prior_.column.name), shortest_, longest_);
    }
    if (asked) return Kind::kNumber;
    if (nearly_all(dates_, values)) return timed_ ? Kind::kTimestamp : Kind::kDate;
    if (epochs_ > 0 && epochs_ + zero_times_ == values) return Kind::kTimestamp;
    if (prior_.hint == Hint::kCount) return fractions_ > 0 ? Kind::kNumber : Kind::kInteger;
    if (!nearly_all(numbers_, values)) return Kind::kId;
    if (fractions_ > 0) return Kind::kNumber;
    if (texts_ > 0 || codes_ > 0 || !prior_.column.separator.empty()) return Kind::kId;
    return integers_are_ids() ? Kind::kId : Kind::kInteger;
  }

  bool is_named_id() const { return name_says_ == NameSays::kId; }

  bool integers_are_ids() const {
    if (prior_.hint == Hint::kIntegersAreIds && pointed_ == 0) return true;
    if (name_says_ != NameSays::kNothing) return is_named_id();
    return first_grouped_.empty() &&
           are_integer_ids(numbers_at_.front(), rows_of_numbers_, outcomes_);
  }

  void advise(std::vector<std::string>& notices) const {
    if (only_ids_) return;
    const std::string name = quote(prior_.column.name);
    if (numbers_ + texts_ == 0) {
      notices.push_back(fmt::format(
          "column {} is empty in the sample, so it is read as IDs. If it holds numbers, name it in "
          "--numeric",
          name));
    } else if (longest_ == 1 && prior_.column.separator.empty() && 4 * joined_ > filled_rows_) {
      notices.push_back(fmt::format(
          "column {} looks like lists, but each value is read as one ID. To split it, pass --list "
          "COL:SEP",
          name));
    } else if (texts_ > 0 && numbers_ > texts_ && codes_ == 0 && !is_named_id()) {
      notices.push_back(fmt::format(
          "column {} is mostly numbers, but has values such as {}, so it is read as IDs. To read "
          "it as numbers, name it in --numeric",
          name, quote(first_text_)));
    }
  }

  int64_t count_distinct() const {
    std::vector<int32_t> positions(keys_.size());
    return std::ssize(Deduplicator().run(keys_, positions));
  }

  const Prior& prior_;
  const TargetOutcomes outcomes_;
  const bool only_ids_;
  const bool names_time_ = prior_.is_time || fold(prior_.column.name).contains("time");
  const NameSays name_says_ =
      prior_.is_time ? NameSays::kQuantity : read_column_name(prior_.column.name);

  int32_t sample_row_ = 0;  // counting bad rows too
  int64_t rows_ = 0;
  int64_t filled_rows_ = 0;
  int64_t items_ = 0;
  size_t shortest_ = SIZE_MAX;
  size_t longest_ = 0;
  bool weighted_ = false;
  std::vector<uint64_t> keys_;

  // Each value that is not empty is one of these three.
  int64_t words_ = 0;  // for a missing value, such as NA
  int64_t numbers_ = 0;
  int64_t texts_ = 0;

  // Of the numbers.
  int64_t fractions_ = 0;
  int64_t pointed_ = 0;  // written with a point, as a column of floats is
  int64_t codes_ = 0;    // integers that can only be IDs
  int64_t epochs_ = 0;
  int64_t zero_times_ = 0;
  std::string first_grouped_;                    // such as 101 205 330, which may be three IDs
  std::vector<std::vector<double>> numbers_at_;  // by place in the list
  std::vector<int32_t> rows_of_numbers_;         // of those at the first place

  // Of the texts.
  std::string first_text_;
  int64_t joined_ = 0;
  int64_t dates_ = 0;
  int64_t day_first_ = 0;
  int64_t month_first_ = 0;
  int64_t two_way_dates_ = 0;
  bool timed_ = false;
};

}  // namespace

Finding profile_column(Sample sample, const Prior& prior, std::string_view decimal,
                       TargetOutcomes outcomes) {
  return Profile(sample, prior, decimal, outcomes).conclude();
}

}  // namespace spate::input
