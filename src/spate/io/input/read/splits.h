// Chooses the rows to hold out of one catalog. Each choice takes a scan, so it is kept.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>

#include "spate/base/trace.h"
#include "spate/io/input/dataset.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/read/catalog.h"
#include "spate/io/input/read/chunk_streams.h"
#include "spate/io/input/read/hold_out.h"
#include "spate/io/input/read/time_split.h"

namespace spate::input {

// Draws the random share of the rows that is held out.
//
// By a hash of each row's number. In a large input they come from every few chunks only, so that
// validating does not parse it all.
RowSet draw_by_number(const Catalog& catalog, uint64_t seed);

// The same, but every copy of a row falls on the same side, or the model would be measured on rows
// that it has learnt by heart. Rows are copies if `encoder` gives them the same features.
RowSet draw_by_content(const Scan& scan, const Encoder& encoder, uint64_t seed);

// Whether more than a few rows in a hundred are such copies.
bool has_copies(const Scan& scan, const Encoder& encoder);

// Without the columns in which the copies of a row may differ: its time, and an ID of its own.
Schema without_row_names(Schema schema);
// For a look at the targets and the weight alone.
Schema without_features(Schema schema);

class Splits {
 public:
  // With a `time`, the latest rows by it are held out.
  Splits(Scan scan, std::optional<TimeColumn> time, Tracer* tracer)
      : scan_(std::move(scan)), time_(std::move(time)), tracer_(tracer) {}

  const std::shared_ptr<const Catalog>& catalog() const { return scan_.catalog; }

  // Takes a time that no flag named, if the latest rows by it make a fair share.
  bool try_time(const TimeColumn& time);
  // Null unless rows are held out by time.
  const RowSet* latest();
  bool ends_in_order() {
    return latest() != nullptr && input::ends_in_order(scan_, *time_, *latest_);
  }
  double share();
  // Null if no rows are held out. Rows are copies if `features` encodes them alike.
  std::shared_ptr<const HoldOut> hold_out(const TrainingOrder& order, const Encoder& features);

 private:
  RowSet latest_by(const TimeColumn& time) const;
  RowSet draw(const TrainingOrder& order, const Encoder& features) const;

  Scan scan_;
  std::optional<TimeColumn> time_;
  Tracer* tracer_;
  std::optional<RowSet> latest_;
  std::shared_ptr<const HoldOut> held_;
  std::tuple<uint64_t, bool, int> held_for_;  // what of a TrainingOrder decides them
};

}  // namespace spate::input
