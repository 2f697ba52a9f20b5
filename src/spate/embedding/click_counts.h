// What a model may know of how often a key was shown and clicked: CatBoost's ordered target
// statistics, kept in the key's row as Paddle's CVM layer keeps its counts.
//
// A step pulls before it pushes, and a pass takes back what the pass before it counted. So in
// training the counts are those of earlier rows alone, and never hold a row's own label.
// Scoring sees them all. They fade by the table's half-life. A regression target counts as clicked
// where it is above its mean.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "spate/embedding/table_options.h"

namespace spate {

struct ClickCounts {
  // The features. Both are 0 for a key that was never shown.
  float log_shows = 0;
  float lift = 0;  // the logit of its smoothed click rate, less that of all rows

  float shows = 0, clicks = 0;
  float shows_in_pass = 0, clicks_in_pass = 0;  // the part of those that `pass` added
  float pass = 0;                               // a tag(), which a float holds exactly

  static ClickCounts of(std::span<const float> row) {
    ClickCounts counts;
    std::memcpy(static_cast<void*>(&counts), row.last(kCountColumns).data(), sizeof counts);
    return counts;
  }
  void store(std::span<float> row) const {
    std::memcpy(row.last(kCountColumns).data(), this, sizeof *this);
  }

  // Makes a copy of a row hold the counts that a pass sees.
  static void show_to_pass(const TableOptions& options, int64_t pass, std::span<float> row) {
    ClickCounts counts = of(row);
    if (!counts.enter_pass(options, pass)) return;
    counts.update_features(options);
    counts.store(row);
  }

  // Makes them the counts that a pass of the table's run sees. Returns whether they changed.
  bool enter_pass(const TableOptions& options, int64_t number) {
    const float entered = tag(options.run, number);
    if (pass == entered) return false;
    const bool repeats = number > 0 && tag(options.run, static_cast<int64_t>(pass)) == pass;
    if (repeats) {
      shows = std::max(shows - shows_in_pass, 0.0F);
      clicks = std::clamp(clicks - clicks_in_pass, 0.0F, shows);
    }
    shows_in_pass = clicks_in_pass = 0;
    pass = entered;
    return repeats;
  }

  // The old counts fade to the share `kept`.
  void add(float new_shows, float new_clicks, float kept) {
    shows = shows * kept + new_shows;
    clicks = clicks * kept + new_clicks;
    shows_in_pass = shows_in_pass * kept + new_shows;
    clicks_in_pass = clicks_in_pass * kept + new_clicks;
  }

  void update_features(const TableOptions& options) {
    constexpr float kPriorShows = 2;
    constexpr float kLogScale = 0.4F;  // which brings it near the size of other inputs
    const float rate = std::clamp(options.click_rate, 1e-6F, 1 - 1e-6F);
    log_shows = kLogScale * std::log(1 + shows);
    lift = std::log((kPriorShows + clicks / rate) /
                    (kPriorShows + std::max(shows - clicks, 0.0F) / (1 - rate)));
  }

 private:
  static float tag(int64_t run, int64_t pass) {
    constexpr uint64_t kRuns = 1 << 16;
    constexpr uint64_t kPasses = 1 << 8;
    return static_cast<float>(static_cast<uint64_t>(run) % kRuns * kPasses +
                              static_cast<uint64_t>(pass) % kPasses);
  }
};

static_assert(sizeof(ClickCounts) == kCountColumns * sizeof(float));

}  // namespace spate
