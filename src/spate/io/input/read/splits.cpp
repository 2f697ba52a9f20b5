#include "spate/io/input/read/splits.h"

#include <xxhash.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

// Features that this many rows share are a kind of row, which the model will meet again.
constexpr size_t kMostCopies = 32;

class Lottery {
 public:
  Lottery(const Catalog& catalog, uint64_t seed) : seed_(hash_of(seed, 0x401D)) {
    constexpr int64_t kRowsParsed = 262'144;
    stride_ = std::max<int64_t>(1, catalog.rows() / kRowsParsed);
    int64_t rows = 0;
    for (const auto& [chunk, entry] : std::views::enumerate(catalog.entries())) {
      if (takes_from(chunk)) rows += entry.extent.rows;
    }
    rate_ = held_out_share(catalog.rows()) * static_cast<double>(catalog.rows()) /
            static_cast<double>(rows);
  }

  // One chunk from each stretch of `stride_`, so no rhythm in the input lines up with the choice.
  bool takes_from(int64_t chunk) const {
    return hash_of(seed_, 0, chunk / stride_) % stride_ == static_cast<uint64_t>(chunk % stride_);
  }
  void thin_by(double factor) { rate_ /= factor; }
  int64_t stride() const { return stride_; }
  bool draws(uint64_t ticket) const { return unit_interval(hash_of(seed_, ticket)) < rate_; }

 private:
  uint64_t seed_;
  int64_t stride_ = 1;
  double rate_ = 0;
};

struct HashedRow {
  uint64_t features = 0;
  int32_t chunk = 0;
  int16_t row = 0;
  bool positive = false;  // or a regression label above its mean
};

std::vector<HashedRow> hash_rows(const Encoder& encoder, const Chunk& chunk,
                                 const Records& records) {
  const Block block = encoder.encode(records);
  const RowShape& shape = encoder.shape();
  const auto keys = block.keys.host<const uint64_t>();
  const auto numbers = block.numbers.host<const float>();
  const auto hash = [](auto values, uint64_t seed) {
    return XXH3_64bits_withSeed(values.data(), values.size_bytes(), seed);
  };

  std::vector<HashedRow> rows;
  for (int64_t row = 0; row < records.rows; ++row) {
    if (block.is_bad(static_cast<int32_t>(row))) continue;
    const int64_t first = block.first_key(row * shape.fields());
    const int64_t count = block.first_key((row + 1) * shape.fields()) - first;
    rows.push_back({hash(keys.subspan(first, count),
                         hash(numbers.subspan(row * shape.numbers, shape.numbers), 0)),
                    static_cast<int32_t>(chunk.index), static_cast<int16_t>(row),
                    block.labels[row * shape.targets] > 0});
  }
  return rows;
}

// Those of the chunks that the lottery takes from, with equal features side by side.
std::vector<HashedRow> entrants_of(const Lottery& lottery, const Scan& scan,
                                   const Encoder& encoder) {
  if (encoder.shape().fields() + encoder.shape().numbers == 0) return {};
  std::vector<HashedRow> entrants = scan.gather<HashedRow>(
      [&](int64_t chunk) { return lottery.takes_from(chunk); }, any_of_names(encoder.columns()),
      std::bind_front(hash_rows, std::cref(encoder)));
  std::ranges::stable_sort(entrants, {}, &HashedRow::features);
  return entrants;
}

auto alike(std::span<const HashedRow> sorted) {
  return std::views::chunk_by(
      sorted, [](const HashedRow& a, const HashedRow& b) { return a.features == b.features; });
}

double repeats_in(std::span<const HashedRow> sorted) {
  size_t repeats = 0;
  for (const auto rows : alike(sorted)) repeats += rows.size() > kMostCopies ? 0 : rows.size() - 1;
  return static_cast<double>(repeats);
}

// Copies agree in their labels. Separate events that merely look alike often do not, and holding
// out all of those would measure the model on strangers alone.
bool repeats_are_separate_events(std::span<const HashedRow> sorted) {
  // A few dozen kinds of row that make up the whole input are no accident, and a tenth of them
  // could measure nothing.
  constexpr int64_t kFewKinds = 100;
  const int64_t kinds = std::ranges::distance(alike(sorted));
  if (kinds < kFewKinds && 10 * kinds <= std::ssize(sorted)) return true;

  constexpr double kFewestDisagreements = 10;
  double disagreements = 0;
  for (const auto rows : alike(sorted)) {
    if (rows.size() > kMostCopies) continue;
    disagreements +=
        static_cast<double>(std::ranges::count(rows, !rows.front().positive, &HashedRow::positive));
  }
  const double rate = static_cast<double>(std::ranges::count(sorted, true, &HashedRow::positive)) /
                      static_cast<double>(sorted.size());
  const double by_chance = 2 * rate * (1 - rate) * repeats_in(sorted);
  return disagreements >= std::max(kFewestDisagreements, by_chance / 4);
}

RowSet draw_with_copies(const Lottery& lottery, std::span<const HashedRow> entrants,
                        const Scan& scan, const Encoder& encoder) {
  std::map<int64_t, RowSet::OfChunk> by_chunk;
  std::unordered_set<uint64_t> drawn;
  for (const auto rows : alike(entrants)) {
    for (const HashedRow& one : rows) {
      // Copies go by the first of them, so without any the draw is that by number.
      const bool copies = rows.size() <= kMostCopies;
      const HashedRow& leader = copies ? rows.front() : one;
      if (!lottery.draws(scan.catalog->entries()[leader.chunk].first_row + leader.row)) continue;
      by_chunk.try_emplace(one.chunk, one.chunk).first->second.rows.set(one.row);
      if (copies) drawn.insert(one.features);
    }
  }

  std::vector<RowSet::OfChunk> parts = scan.gather<RowSet::OfChunk>(
      [&](int64_t chunk) { return !lottery.takes_from(chunk); }, any_of_names(encoder.columns()),
      [&](const Chunk& chunk, const Records& records) {
        RowSet::OfChunk copies = {chunk.index};
        for (const HashedRow& one : hash_rows(encoder, chunk, records))
          copies.rows[one.row] = drawn.contains(one.features);
        return std::vector(copies.rows.any() ? 1 : 0, copies);
      });
  std::ranges::copy(by_chunk | std::views::values, std::back_inserter(parts));
  return RowSet(parts);
}

}  // namespace

RowSet draw_by_number(const Catalog& catalog, uint64_t seed) {
  const Lottery lottery(catalog, seed);
  std::vector<RowSet::OfChunk> parts;
  for (const auto& [chunk, entry] : std::views::enumerate(catalog.entries())) {
    if (!lottery.takes_from(chunk)) continue;
    auto& rows = parts.emplace_back(chunk).rows;
    for (int64_t row = 0; row < entry.extent.rows; ++row)
      rows[row] = lottery.draws(entry.first_row + row);
  }
  return RowSet(parts);
}

RowSet draw_by_content(const Scan& scan, const Encoder& encoder, uint64_t seed) {
  Lottery lottery(*scan.catalog, seed);
  const std::vector<HashedRow> entrants = entrants_of(lottery, scan, encoder);
  if (entrants.empty() || repeats_are_separate_events(entrants))
    return draw_by_number(*scan.catalog, seed);

  RowSet drawn = draw_with_copies(lottery, entrants, scan, encoder);
  // How many copies lie in the other chunks is known only now.
  const int64_t rows = scan.catalog->rows();
  const double excess =
      static_cast<double>(drawn.size()) / (held_out_share(rows) * static_cast<double>(rows));
  if (lottery.stride() == 1 || excess < 1.5) return drawn;
  lottery.thin_by(excess);
  return draw_with_copies(lottery, entrants, scan, encoder);
}

bool has_copies(const Scan& scan, const Encoder& encoder) {
  constexpr double kHarmlessShare = 0.02;
  const Lottery lottery(*scan.catalog, 0);
  const std::vector<HashedRow> entrants = entrants_of(lottery, scan, encoder);
  // A copy may lie in any of the chunks that were passed over.
  const double copies = repeats_in(entrants) * static_cast<double>(lottery.stride());
  return copies > kHarmlessShare * static_cast<double>(entrants.size()) &&
         !repeats_are_separate_events(entrants);
}

Schema without_features(Schema schema) {
  for (SchemaColumn& column : schema.columns) {
    if (column.is_feature()) column = {.name = column.name};
  }
  return schema;
}

Schema without_row_names(Schema schema) {
  using enum SchemaColumn::Kind;
  for (SchemaColumn& column : schema.columns) {
    if (column.per_row || column.kind == kTimestamp) column = {.name = column.name};
  }
  return schema;
}

RowSet Splits::latest_by(const TimeColumn& time) const {
  const Span span(tracer_, "find the latest rows");
  return latest_rows(scan_, time);
}

bool Splits::try_time(const TimeColumn& time) {
  const auto rows = static_cast<double>(catalog()->rows());
  const double usual = held_out_share(catalog()->rows()) * rows;
  if (usual == 0) return false;
  RowSet found = latest_by(time);
  // A column of days may leave only stragglers to measure on, or little to learn from.
  const auto held = static_cast<double>(found.size());
  if (held < usual / 10 || held > 0.6 * rows) return false;
  time_ = time;
  latest_ = std::move(found);
  held_.reset();
  return true;
}

const RowSet* Splits::latest() {
  if (!time_ || held_out_share(catalog()->rows()) == 0) return nullptr;
  if (!latest_) latest_ = latest_by(*time_);
  if (latest_->size() > 0) return &*latest_;
  throw InputError(
      "column {} cannot part the latest rows from the others, as it does not hold two different "
      "dates or numbers. Check --time and --date-order",
      quote(time_->name));
}

double Splits::share() {
  const RowSet* by_time = latest();
  if (by_time == nullptr) return held_out_share(catalog()->rows());
  return static_cast<double>(by_time->size()) / static_cast<double>(catalog()->rows());
}

RowSet Splits::draw(const TrainingOrder& order, const Encoder& features) const {
  if (order.format == 1) return draw_by_number(*catalog(), order.seed);
  const Span span(tracer_, "draw rows to hold out");
  return draw_by_content(scan_, features, order.seed);
}

std::shared_ptr<const HoldOut> Splits::hold_out(const TrainingOrder& order,
                                                const Encoder& features) {
  if (held_out_share(catalog()->rows()) == 0) return nullptr;
  const std::tuple key(order.seed, order.same_period, order.format);
  if (held_ && key == held_for_) return held_;
  const RowSet* by_time = latest();
  held_ = std::make_shared<HoldOut>(
      by_time != nullptr ? *by_time : RowSet(),
      by_time == nullptr || order.same_period ? draw(order, features) : RowSet());
  held_for_ = key;
  return held_;
}

}  // namespace spate::input
