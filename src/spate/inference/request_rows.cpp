#include "spate/inference/request_rows.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "spate/base/text.h"
#include "spate/inference/limits.h"
#include "spate/inference/refusal.h"

namespace spate::serving {
namespace {

// Whether rows were free to leave it out in training.
bool may_be_absent(const std::string& name, const Schema& schema) {
  constexpr auto kRowsNameTheirColumns =
      std::to_array<std::string_view>({"jsonl", "libffm", "libsvm", "slots", "vw"});
  const SchemaColumn* column = schema.find(name);
  return column != nullptr && (column->presence == SchemaColumn::Presence::kOptional ||
                               (column->missing_share > 0 &&
                                std::ranges::contains(kRowsNameTheirColumns, schema.format)));
}

}  // namespace

std::string RequestRows::name_of(int64_t row) {
  return row == kShared ? "\"shared\"" : fmt::format("row {}", row + 1);
}

void RequestRows::Gathered::begin_row() {
  if (has_lists) starts.push_back(static_cast<int32_t>(values.size()));
}

void RequestRows::Gathered::fill_up_to(int64_t row) {
  while (rows() < row) {
    begin_row();
    values.emplace_back();
  }
}

void RequestRows::start(const ServedModel& model, bool limited) {
  model_ = &model;
  names_ = model.columns();
  decimal_comma_ = model.schema().decimal == "comma";
  limited_ = limited;
  most_rows_ =
      std::min(kMaxRequestRows, kMaxRequestCells / std::max<int64_t>(model.schema().width(), 1));
  next_column_ = 0;
  arena_.release();
  columns_.resize(model.columns().size());
  for (Gathered& column : columns_) {
    column.values.clear();
    column.starts.clear();
    column.weights.clear();
    column.has_lists = false;
    column.last_row = kNoRow;
  }
}

void RequestRows::add(size_t column, int64_t row, std::string_view text) {
  Gathered& own = columns_[column];
  if (own.last_row == row) {
    expect_items(column);
  } else {
    if (own.last_row == kShared || row < own.last_row) {
      throw InputError("the request has column {} twice: in {} and in {}. Give it once.",
                       quote(model_->columns()[column]), name_of(own.last_row), name_of(row));
    }
    require_room_for(row + 1);
    own.fill_up_to(row);
    own.begin_row();
    own.last_row = row;
  }
  own.values.push_back(text);
}

void RequestRows::add_number(size_t column, int64_t row, std::string_view text) {
  if (decimal_comma_ && text.contains('.')) {
    const SchemaColumn* described = model_->schema().find(model_->columns()[column]);
    std::string own(text);
    if (described != nullptr && !described->scales.empty()) std::ranges::replace(own, '.', ',');
    text = store(own);
  }
  add(column, row, text);
}

void RequestRows::set_weight(size_t column, float weight) {
  expect_items(column);
  Gathered& own = columns_[column];
  own.weights.resize(own.values.size(), 1);
  own.weights.back() = weight;
}

void RequestRows::expect_items(size_t column) {
  Gathered& own = columns_[column];
  if (std::exchange(own.has_lists, true)) return;
  own.starts.resize(own.values.size());
  std::ranges::iota(own.starts, 0);
}

std::string_view RequestRows::store(std::string_view text) {
  if (text.empty()) return {};
  char* copy = static_cast<char*>(arena_.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

void RequestRows::require_room_for(int64_t rows) const {
  if (!limited_ || rows <= most_rows_) return;
  throw Refusal(Status::kTooLarge,
                "the request has more rows than this model's limit of {}. Send fewer at a time.",
                format_count(most_rows_));
}

void RequestRows::require_columns() const {
  const auto is_absent = [](const Gathered& column) { return column.last_row == kNoRow; };
  if (model_->is_recommender() || std::ranges::none_of(columns_, is_absent)) return;
  const bool has_none = std::ranges::all_of(columns_, is_absent);
  std::vector<std::string> absent;
  for (const auto& [name, column] : std::views::zip(model_->columns(), columns_)) {
    if (is_absent(column) && (has_none || !may_be_absent(name, model_->schema())))
      absent.push_back(name);
  }
  if (absent.empty()) return;
  throw InputError(
      "the request, row 1: the model reads column{} {}, which no row has. For a value that is "
      "missing, give null.",
      absent.size() > 1 ? "s" : "", input::quote_some(absent));
}

ColumnRecords RequestRows::finish(int64_t rows) {
  require_room_for(rows);
  if (rows > 0) require_columns();
  rows_ = rows;
  finished_.clear();
  size_t written_out = 0;
  for (auto&& [name, own] : std::views::zip(model_->columns(), columns_)) {
    if (own.last_row == kShared) {
      for (const std::string_view value : own.values) written_out += (value.size() + 1) * rows;
    }
    own.fill_up_to(own.last_row < 0 ? 1 : rows);
    own.begin_row();
    if (!own.weights.empty()) own.weights.resize(own.values.size(), 1);
    finished_.push_back({name, own.values, own.starts, own.weights});
  }
  if (limited_ && written_out > kMaxRequestBytes) {
    throw Refusal(
        Status::kTooLarge,
        "written out in every row, the request's shared values would be over the limit of "
        "{}. Send fewer rows at a time.",
        format_bytes(kMaxRequestBytes));
  }
  return model_->records(finished_, rows);
}

int64_t RequestRows::missing_in(size_t column) const {
  const Gathered& own = columns_[column];
  const int64_t missing = std::ranges::count_if(own.values, input::is_missing, input::trim);
  return std::min(own.last_row < 0 ? missing * rows_ : missing, rows_);
}

}  // namespace spate::serving
