// What a model's input is usually like, and the ways in which a broken input departs from that.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/assess/profile.h"
#include "spate/data/reader.h"
#include "spate/io/input/schema.h"

namespace spate {

// A plain value, measured on a sample.
struct Norm {
  struct OfTarget {
    double mean = 0;  // of a label, the share of positives
    double deviation = 0;
    double skill = 0;  // that the model of the night before had on these rows; see Skill
    int64_t nonzero = 0;
  };

  int64_t rows = 0;
  std::vector<OfTarget> targets;
  double mean_weight = 1;
  ColumnShares missing;
  ColumnShares unseen;  // by the model of the night before
  ColumnMagnitudes magnitudes;

  // That of the input which the schema was inferred from. The rest is from the validation of the
  // model that it gave.
  static Norm of(const Schema& schema, const Quality& quality, const ColumnShares& unseen);

  Coverage coverage() const { return {missing, unseen}; }

  // Moves towards a later night: nearly all the way, unless that was small.
  void follow(const Norm& night);
};

// Takes labelled batches on the host, and gives their norm but for `skill` and the columns.
class NormMeter {
 public:
  explicit NormMeter(const Schema& schema);

  void add(const Batch& batch);
  Norm finish() const;

 private:
  std::vector<Target> targets_;
  std::vector<std::vector<double>> values_;  // by target, in its own unit
  std::vector<double> weights_;
};

// Each is far beyond drift, and beyond what chance does to so few rows.
struct Departures {
  const Norm& usual;
  const Norm& night;

  bool one_class(size_t label) const;
  bool mirrored_rate(size_t label) const;  // the positives' share is the negatives' usual one
  bool other_rate(size_t label) const;
  bool other_scale(size_t target) const;
  bool other_weights() const;
  std::vector<std::string> emptied_columns() const;
};

inline constexpr int64_t kFewestRowsForDrift = 50;

// A notice for each of the first few columns that are far from what they were in training: far more
// often missing or unseen, or on another scale. It looks for broken feeds, and lets ordinary drift
// pass. There is at least one norm, and a column may fit any.
std::vector<std::string> describe_drift(const Schema& schema, std::span<const Norm> norms,
                                        const Profile& found);

}  // namespace spate
