// The area under the ROC curve, over any number of rows in bounded memory.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace spate {

// The rows whose scores lie in one range.
struct ScoreBand {
  double score = 0;  // their mean
  double positives = 0;
  double negatives = 0;
};

// Counts the positives and negatives at each distinct score. Once there are too many scores it
// drops their last bits, one at a time. So it is exact up to kMostBins distinct scores, and past
// that its bins are as narrow as the scores allow, however closely they cluster.
class Auc {
 public:
  static constexpr size_t kMostBins = size_t{1} << 17;

  // `score` is in [0, 1].
  void add(float score, bool positive, double weight = 1);
  void merge(const Auc& other);
  // The same counts, from which the two below need not sort.
  Auc compacted() const;

  // Nothing unless both classes have been seen. Ties count a half.
  std::optional<double> value() const;
  // At most that many, of about equal weight, from the lowest scores up.
  std::vector<ScoreBand> bands(size_t most) const;

  std::vector<double> save() const;
  static Auc restore(std::span<const double> saved);

 private:
  struct Bin {
    uint32_t score;  // the bits of a float that is not negative, which order as it does
    double positives;
    double negatives;
  };

  static void sort_by_score(std::span<Bin> bins);
  void compact();

  std::vector<Bin> bins_;  // in order up to `sorted_`, then as they came
  size_t sorted_ = 0;
  uint32_t mask_ = ~uint32_t{0};
};

}  // namespace spate
