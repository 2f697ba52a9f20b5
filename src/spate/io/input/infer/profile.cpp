#include "spate/io/input/infer/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spate/base/deduplicator.h"
#include "spate/base/text.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/encode/number_coder.h"
#include "spate/io/input/infer/column_names.h"
#include "spate/io/input/infer/column_sample.h"
#include "spate/io/input/infer/free_text.h"
#include "spate/io/input/infer/vectors.h"
#include "spate/io/input/join/side_table.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

using Kind = SchemaColumn::Kind;

// A date of birth is better left a number, which has an age in it.
bool names_time_in_digits(std::string_view name) {
  return names_a_time(name) &&
         (fold(name).contains("time") || read_date_name(name) != DateOf::kAttribute);
}

bool takes_only_ids(const Prior& prior) {
  return prior.asked == Prior::Asked::kNothing ? prior.hint == Hint::kId
                                               : prior.asked != Prior::Asked::kNumeric;
}

NameSays said_of(const Prior& prior) {
  if (prior.is_time) return NameSays::kQuantity;
  return prior.is_id ? NameSays::kId : read_column_name(prior.column.name);
}

class Profile {
 public:
  Profile(const ColumnSample& sample, const Prior& prior, TargetOutcomes outcomes)
      : sample_(sample), prior_(prior), outcomes_(outcomes), only_ids_(takes_only_ids(prior)) {
    for (const auto& [records, decimal, faults, cells] : sample.parts()) {
      weighted_ = weighted_ || !cells.weights.empty();
      for (int64_t row = 0; row < records.rows; ++row, ++sample_row_) {
        if (!faults.has(row)) add_row(cells.of(row), decimal);
      }
    }
  }

  Finding conclude() {
    Finding finding{.column = prior_.column};
    SchemaColumn& column = finding.column;
    column.separator = sample_.separator();
    column.ignores_weights = sample_.has_times_for_weights();
    column.weighted = weighted_ && !column.ignores_weights;
    column.kind = choose_kind();
    column.spelling =
        column.kind == Kind::kTimestamp && epochs_among_hours_ ? Spelling::kEpoch : spelling_;
    if (column.kind == Kind::kNumber && shortest_ < longest_) {
      finding.unreadable = fmt::format(
          "lists of {} to {} numbers, which must have one length or be named in --categorical",
          shortest_, longest_);
      return finding;
    }
    if (column.kind == Kind::kIgnored) {
      finding.notices = {
          fmt::format("column {} holds lists of times, so it is left out", quote(column.name))};
      return finding;
    }
    const bool is_id = column.kind == Kind::kId;
    if (filled_rows_ > 0) column.mean_length = share(items_, filled_rows_);
    column.missing_share = share(rows_ - filled_rows_ +
                                     (longest_ > 1 ? 0
                                      : is_id      ? nulls_
                                                   : words_),
                                 rows_);
    column.distinct = count_distinct();
    column.per_row = (is_id || column.kind == Kind::kInteger) && std::ssize(keys_) >= 100 &&
                     share(column.distinct, std::ssize(keys_)) >= 0.99;
    if (is_id && !only_ids_) {
      const bool may_be_joined = longest_ == 1 && column.separator.empty();
      const std::string joined = may_be_joined ? doubt_joined_ids(sample_, column) : "";
      joined.empty() ? advise(finding.notices) : finding.notices.push_back(joined);
    }
    if (column.ignores_weights) {
      finding.notices.push_back(
          fmt::format("the items of column {} come with times, which are not read as weights",
                      quote(column.name)));
    }
    if (is_id || (is_named_id() && fractions_ == 0))
      finding.notices.push_back(doubt_rounded_ids(sample_, column, prior_.hint));
    if (column.kind == Kind::kNumber && !prior_.knows_decimal &&
        prior_.asked == Prior::Asked::kNothing)
      finding.notices.push_back(doubt_decimal_commas(sample_, column));
    if (with_units_ > 0 && !is_id) finding.notices.push_back(doubt_clocks(sample_, column));
    if (!first_grouped_.empty() && (column.kind == Kind::kInteger || (is_id && is_named_id()))) {
      finding.notices.push_back(
          fmt::format("column {} has values such as {}, each read as one value. If they are "
                      "lists, pass --list "
                      "COL:SEP",
                      quote(column.name), quote(first_grouped_)));
    }
    column.may_be_id = column.kind == Kind::kInteger && name_says_ == NameSays::kNothing &&
                       prior_.hint != Hint::kCount && column.distinct > 2;
    if ((is_id || column.may_be_id) && !numbers_at_.empty()) {
      finding.integers = numbers_at_.front();
      std::ranges::sort(finding.integers);
      finding.integers.erase(std::ranges::unique(finding.integers).begin(), finding.integers.end());
    }
    if (column.kind == Kind::kNumber || column.kind == Kind::kInteger) {
      numbers_at_.resize(std::max<size_t>(1, longest_));
      for (auto& values : numbers_at_) column.scales.push_back(fit_scale(std::move(values)));
    }
    if (column.kind == Kind::kDate || column.kind == Kind::kTimestamp) {
      finding.needs_date_order = two_way_dates_ > 0;
      finding.date_order = date_orders_.shown();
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
      const std::string_view id = spell_id(text, spelling_, scratch_);
      nulls_ += id.empty() ? 1 : 0;
      if (!id.empty()) keys_.push_back(key_of(id, 0));
      if (!only_ids_) add_value(text, i, decimal);
    }
  }

  void add_value(std::string_view text, size_t place, DecimalMark decimal) {
    Number number = parse_number(text, decimal);
    if (number.state == Number::State::kText) {
      number = parse_feature(text, decimal, spelling_);
      if (number.state != Number::State::kText) ++with_units_;
    }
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
    if (names_time_) add_time_in_digits(text);
    if (first_grouped_.empty() && text.find_first_of(" ,") == 3 && text.size() >= 7)
      first_grouped_ = text;
    if (place >= numbers_at_.size()) numbers_at_.resize(place + 1);
    numbers_at_[place].push_back(number.value);
    if (place == 0) rows_of_numbers_.push_back(sample_row_);
  }

  void add_time_in_digits(std::string_view text) {
    zero_times_ += is_zero_time(text) ? 1 : 0;
    if (const std::optional<Moment> moment = parse_epoch(text)) {
      ++epochs_;
      epochs_among_hours_ = epochs_among_hours_ || is_epoch_among_hours(text);
      events_ += is_plausible_event(moment->seconds) ? 1 : 0;
    }
    if (const std::optional<Moment> moment = parse_compact(text)) {
      ++compact_times_;
      timed_ = timed_ || moment->has_time;
    }
  }

  bool are_all_times(int64_t count) const {
    return count > 0 && count + zero_times_ == numbers_ + texts_;
  }
  // Some days of a folder may have their dates in full.
  bool has_compact_times() const {
    return compact_times_ > 0 && are_all_times(compact_times_ + dates_);
  }
  bool has_epochs() const {
    return epochs_ > 0 && are_all_times(epochs_ + dates_) &&
           (prior_.is_time || nearly_all(events_, epochs_));
  }

  void add_text(std::string_view text) {
    if (texts_++ == 0) first_text_ = text;
    const std::optional<Moment> moment = date_orders_.add(text);
    if (!moment) return;
    ++dates_;
    timed_ = timed_ || moment->has_time;
    if (!parse_moment(text, "")) ++two_way_dates_;
  }

  Kind choose_kind() const {
    const bool asked = prior_.asked == Prior::Asked::kNumeric;
    if (only_ids_ || (weighted_ && !asked)) return Kind::kId;
    const int64_t values = numbers_ + texts_;
    if (longest_ > 1) {
      if (!asked && (nearly_all(dates_, values) || has_epochs())) return Kind::kIgnored;
      const bool floats = nearly_all(numbers_, values) && (fractions_ > 0 || pointed_ == numbers_);
      if ((asked || floats) && shortest_ == longest_) return Kind::kNumber;
      return asked || (floats && fractions_ > 0) ? Kind::kNumber : Kind::kId;
    }
    if (asked) return Kind::kNumber;
    if (is_boolean(spelling_) && spelling_ != Spelling::kOneZero) return Kind::kId;
    if (nearly_all(dates_, values) || has_compact_times())
      return timed_ ? Kind::kTimestamp : Kind::kDate;
    if (has_epochs()) return Kind::kTimestamp;
    if (with_units_ > 0) return texts_ == 0 && !is_named_id() ? Kind::kNumber : Kind::kId;
    if (prior_.hint == Hint::kCount) return fractions_ > 0 ? Kind::kNumber : Kind::kInteger;
    if (!nearly_all(numbers_, values)) return Kind::kId;
    if (fractions_ > 0) return Kind::kNumber;
    if (texts_ > 0 || codes_ > 0 || !sample_.separator().empty()) return Kind::kId;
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
    const std::string name = quote(prior_.column.name);
    if (numbers_ + texts_ == 0) {
      notices.push_back(fmt::format(
          "column {} is empty in the sample, so it is read as IDs. If it holds numbers, name it in "
          "--numeric",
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

  const ColumnSample& sample_;
  const Prior& prior_;
  const TargetOutcomes outcomes_;
  const bool only_ids_;
  const Spelling spelling_ = sample_.spelling();
  const bool names_time_ = prior_.is_time || names_time_in_digits(prior_.column.name);
  const NameSays name_says_ = said_of(prior_);

  int32_t sample_row_ = 0;  // counting bad rows too
  int64_t rows_ = 0;
  int64_t filled_rows_ = 0;
  int64_t items_ = 0;
  size_t shortest_ = SIZE_MAX;
  size_t longest_ = 0;
  bool weighted_ = false;
  std::vector<uint64_t> keys_;
  int64_t nulls_ = 0;  // values that are no ID
  std::string scratch_;

  // Each value that is not empty is one of these three.
  int64_t words_ = 0;  // for a missing value, such as NA
  int64_t numbers_ = 0;
  int64_t texts_ = 0;

  // Of the numbers.
  int64_t fractions_ = 0;
  int64_t pointed_ = 0;  // written with a point, as a column of floats is
  int64_t codes_ = 0;    // integers that can only be IDs
  int64_t with_units_ = 0;
  int64_t epochs_ = 0;
  int64_t events_ = 0;  // of the epochs
  bool epochs_among_hours_ = false;
  int64_t compact_times_ = 0;
  int64_t zero_times_ = 0;
  std::string first_grouped_;                    // such as 101 205 330, which may be three IDs
  std::vector<std::vector<double>> numbers_at_;  // by place in the list
  std::vector<int32_t> rows_of_numbers_;         // of those at the first place

  // Of the texts.
  std::string first_text_;
  int64_t dates_ = 0;
  DateOrders date_orders_;
  int64_t two_way_dates_ = 0;
  bool timed_ = false;
};

double missing_share(Sample sample, const SchemaColumn& column) {
  if (column.is_dropped()) return 1;
  using enum SchemaColumn::Kind;
  const bool is_time = column.kind == kDate || column.kind == kTimestamp;
  std::string scratch;
  const auto is_empty = [&](std::string_view text) {
    return spell_id(text, column.spelling, scratch).empty();
  };
  const auto is_word = [&](std::string_view text) {
    return is_missing(trim(text)) || (is_time && is_zero_time(trim(text)));
  };

  double rows = 0;
  double filled = 0;
  double words = 0;  // of the filled
  Cells cells;
  for (const auto& records : sample) {
    rows += static_cast<double>(records->rows - records->faults.count());
    const auto place = records->header->find(column.name);
    if (!place) continue;
    if (FloatLists lists; column.kind == kVector && records->read_float_lists(*place, lists)) {
      const auto is_there = [](float value) { return !std::isnan(value); };
      for (int64_t row = 0; row < records->rows; ++row)
        filled += !records->faults.has(row) && std::ranges::any_of(lists.of(row), is_there) ? 1 : 0;
      continue;
    }
    records->read(*place, cells);
    for (int64_t row = 0; row < records->rows; ++row) {
      if (records->faults.has(row) || std::ranges::all_of(cells.of(row), is_empty)) continue;
      ++filled;
      if (std::ranges::all_of(cells.of(row), is_word)) ++words;
    }
  }
  if (column.kind != kId || words == filled) filled -= words;
  return rows > 0 ? (rows - filled) / rows : 0;
}

Finding profile_text(Sample sample, Prior prior, std::string_view decimal) {
  prior.asked = Prior::Asked::kText;
  prior.column.spelling = Spelling::kWords;
  prior.column.separator = prior.column.weight_separator = "";
  Finding finding = Profile(ColumnSample(sample, prior.column, decimal), prior, {}).conclude();
  finding.column.per_row = false;
  return finding;
}

}  // namespace

Finding profile_column(Sample sample, const Prior& prior, std::string_view decimal,
                       TargetOutcomes outcomes) {
  for (const auto& records : sample) {
    const std::optional<size_t> column = records->header->find(prior.column.name);
    std::string holds = column ? records->unreadable(*column) : "";
    if (!holds.empty()) return {.column = prior.column, .unreadable = std::move(holds)};
  }
  if (prior.asked == Prior::Asked::kText) return profile_text(sample, prior, decimal);
  const bool is_open = prior.asked == Prior::Asked::kNothing && !takes_only_ids(prior);
  if (auto vectors = is_open ? profile_stored_vectors(sample, prior.column) : std::nullopt)
    return *std::move(vectors);
  const ColumnSample values(sample, prior.column, decimal);
  if (auto vectors = is_open ? profile_written_vectors(values, prior.column) : std::nullopt)
    return *std::move(vectors);

  Finding finding = Profile(values, prior, outcomes).conclude();
  const bool may_be_text = is_open && finding.column.kind == Kind::kId &&
                           !finding.column.is_list() && said_of(prior) != NameSays::kId;
  return may_be_text && is_free_text(values) ? profile_text(sample, prior, decimal) : finding;
}

std::map<std::string, double> missing_shares(Sample sample, const Schema& schema) {
  std::map<std::string, double> shares;
  for (const SchemaColumn& column : schema.columns) {
    if (!column.is_feature()) continue;
    shares[column.name] = column.join ? missing_share_after_join(sample, schema, column)
                                      : missing_share(sample, column);
  }
  return shares;
}

}  // namespace spate::input
