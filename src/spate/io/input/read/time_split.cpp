#include "spate/io/input/read/time_split.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>
#include <tuple>

#include "spate/io/input/infer/column_names.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/text/spelling.h"
#include "spate/io/input/text/times.h"

namespace spate::input {
namespace {

constexpr double kNoTime = -std::numeric_limits<double>::infinity();

// In seconds. Nothing unless nearly every row has one.
std::vector<double> moments_in(const Records& records, size_t column, const Schema& schema) {
  const bool in_digits = names_a_time(records.header->names()[column]);
  Cells cells;
  records.read(column, cells);
  TimeReader times(cells.values, schema.date_order);
  std::vector<double> seconds;
  for (int64_t row = 0, others = 0; row < records.rows; ++row) {
    std::optional<Moment> moment = times.written(cells.single(row));
    if (!moment && in_digits) {
      moment = times.in_digits(cells.single(row));
      if (moment && !is_plausible_event(moment->seconds)) moment.reset();
    }
    if (moment) seconds.push_back(moment->seconds);
    if (!moment && 10 * ++others > records.rows) return {};
  }
  return seconds;
}

// How many rows of one chunk have one time.
struct Tick {
  double time;
  int64_t chunk;
  int64_t rows;
};

// Leaves the fewest of the latest times that make up `wanted` rows, the latest first.
void keep_latest(std::vector<Tick>& ticks, int64_t wanted) {
  std::ranges::sort(ticks, std::greater(), &Tick::time);
  size_t end = 0;
  for (; end < ticks.size() && (wanted > 0 || ticks[end].time == ticks[end - 1].time); ++end)
    wanted -= ticks[end].rows;
  ticks.resize(end);
}

std::vector<Tick> latest_ticks(const Scan& scan, const TimeColumn& column, int64_t wanted) {
  const auto ticks_of = [&](const Chunk& chunk, Records& records) {
    std::vector<double> times = column.times_of(records);
    std::erase(times, kNoTime);
    std::ranges::sort(times);
    std::vector<Tick> ticks;
    for (const auto same : std::views::chunk_by(times, std::equal_to()))
      ticks.push_back({same.front(), chunk.index, std::ssize(same)});
    return ticks;
  };
  std::vector<Tick> latest;
  size_t room = 2 * wanted;
  scan.each([](int64_t /*chunk*/) { return true; }, any_of_names({column.name}), ticks_of,
            [&](const std::vector<Tick>& ticks) {
              latest.insert(latest.end(), ticks.begin(), ticks.end());
              if (latest.size() < room) return;
              keep_latest(latest, wanted);
              room = std::max(room, 2 * latest.size());
            });
  latest = scan.share(std::move(latest));
  keep_latest(latest, wanted);
  return latest;
}

double median_of(std::span<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// The median, or NaN unless the times advance, and are too fine to hide another order.
double middle_of_advancing(std::vector<double> times) {
  constexpr size_t kMostAtOnce = 32;
  const std::span all(times);
  const size_t half = all.size() / 2;
  const bool advance = half == 0 || median_of(all.first(half)) <= median_of(all.subspan(half));
  const double middle = median_of(all);
  const size_t distinct = all.size() - std::ranges::unique(times).size();
  return advance && distinct * kMostAtOnce >= all.size() ? middle : NAN;
}

}  // namespace

TimeColumn::TimeColumn(std::string column, const Schema& schema)
    : name(std::move(column)), date_order(schema.date_order) {
  using enum SchemaColumn::Kind;
  const SchemaColumn* read = schema.find(name);
  if (read != nullptr && (read->kind == kDate || read->kind == kTimestamp))
    spelling = read->spelling;
}

std::vector<double> TimeColumn::times_of(Records& records) const {
  std::vector<double> times(records.rows, kNoTime);
  if (!by_flag && !records.header->find(name)) return times;
  Cells cells;
  records.read_named(name, "for --time", cells);
  TimeReader moments(cells.values, date_order, spelling && prefers_epochs(*spelling));
  for (int64_t row = 0; row < records.rows; ++row) {
    const std::string_view text = cells.single(row);
    std::optional<Moment> moment = moments.written(text);
    if (!moment && spelling) moment = moments.in_digits(text);
    if (moment) {
      times[row] = moment->seconds;
    } else if (const Number number = parse_quantity(text, records.decimal);
               number.state == Number::State::kValue) {
      times[row] = number.value;
    } else if (by_flag && number.state != Number::State::kMissing) {
      records.faults.add(row, [&] {
        return fmt::format(
            "column {} has {}, which is not a date or a number. Check --time and --date-order",
            quote(name), quote(text));
      });
    }
  }
  return times;
}

bool TimeColumn::advances(Records& earlier, Records& later) const {
  const double last = std::ranges::max(times_of(earlier));
  return 2 * std::ranges::count_if(times_of(later), [&](double time) { return time > last; }) >
         later.rows;
}

std::optional<TimeColumn> find_time_column(Records& first, const Schema& schema,
                                           const std::string& usual) {
  if (!usual.empty() && first.header->find(usual)) return TimeColumn(usual, schema);
  std::optional<TimeColumn> best;
  std::tuple best_claim(false, DateOf::kUnknown, kNoTime);
  for (const auto& [column, name] : std::views::enumerate(first.header->names())) {
    const DateOf date_of = read_date_name(name);
    if (date_of == DateOf::kAttribute || !first.unreadable(column).empty()) continue;
    std::vector<double> seconds = moments_in(first, column, schema);
    if (seconds.empty()) continue;
    const bool in_order = std::ranges::is_sorted(seconds) && seconds.front() < seconds.back();
    std::ranges::sort(seconds);
    if (const std::tuple claim(in_order, date_of, seconds[seconds.size() / 2]);
        claim > best_claim) {
      best.emplace(name, schema);
      best_claim = claim;
    }
  }
  return best;
}

RowSet latest_rows(const Scan& scan, const TimeColumn& column) {
  const int64_t all = scan.catalog->rows();
  const std::vector<Tick> ticks = latest_ticks(
      scan, column,
      std::max<int64_t>(1, std::llround(held_out_share(all) * static_cast<double>(all))));
  if (ticks.empty()) return {};
  const int64_t rows =
      std::ranges::fold_left(ticks | std::views::transform(&Tick::rows), int64_t{0}, std::plus());
  double from = ticks.back().time;
  if (2 * rows > all && ticks.front().time > from) {
    from = std::nextafter(from, INFINITY);  // or little would be left to learn from
  } else if (rows == all) {
    return {};
  }

  std::vector<bool> has_some(scan.chunks());
  for (const Tick& tick : ticks) has_some[tick.chunk] = has_some[tick.chunk] || tick.time >= from;
  return RowSet(scan.gather<RowSet::OfChunk>(
      [&](int64_t chunk) -> bool { return has_some[chunk]; }, any_of_names({column.name}),
      [&](const Chunk& chunk, Records& records) {
        RowSet::OfChunk part = {chunk.index};
        for (size_t row = 0; const double time : column.times_of(records))
          part.rows[row++] = time >= from;
        return std::vector{part};
      }));
}

bool ends_in_order(const Scan& scan, const TimeColumn& column, const RowSet& latest) {
  int64_t first = scan.chunks();
  int64_t in_tail = 0;
  while (first > 0 && latest.count(first - 1) > 0) in_tail += latest.count(--first);
  if (in_tail < latest.size() || scan.chunks() - first < 2) return false;
  const std::vector<double> middles = scan.gather<double>(
      [&](int64_t chunk) { return chunk >= first; }, any_of_names({column.name}),
      [&](const Chunk& /*chunk*/, Records& records) {
        return std::vector{middle_of_advancing(column.times_of(records))};
      });
  return std::ranges::all_of(middles | std::views::pairwise_transform(std::less()),
                             std::identity());
}

}  // namespace spate::input
