#include "spate/io/input/read/splits.h"

#include "spate/base/error.h"
#include "spate/io/input/read/draw.h"

namespace spate::input {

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
