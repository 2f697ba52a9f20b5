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

  // Nothing unless both classes have been seen. Ties count a half.
  std::optional<double> value() const;

  struct Curve {
    std::optional<double> area;    // as value()
    std::vector<ScoreBand> bands;  // of about equal weight, from the lowest scores up
  };
  Curve curve(size_t most_bands) const;

  std::vector<double> save() const;
  static Auc restore(std::span<const double> saved);

 private:
  static constexpr uint32_t kNoScore = UINT32_MAX;

  struct Bin {
    uint32_t score = kNoScore;  // the bits of a float that is not negative, which order as it does
    double positives = 0;
    double negatives = 0;
  };

  void add(const Bin& bin);
  void count_pending();
  uint32_t masked(uint32_t score) const { return score & mask_ & INT32_MAX; }
  size_t home_of(uint32_t score) const;
  void count(const Bin& bin);
  void rehash(size_t slots);
  Auc compacted() const;  // the same counts, with none pending
  std::vector<Bin> counted_bins() const;
  std::vector<Bin> sorted() const;

  static std::optional<double> area_of(std::span<const Bin> bins);
  static std::vector<ScoreBand> bands_of(std::span<const Bin> bins, size_t most);

  std::vector<Bin> pending_;  // rows are counted in bulk, so that their slots can be fetched ahead
  std::vector<Bin> slots_;    // a hash table with linear probing, at most half full
  size_t bins_ = 0;
  uint32_t mask_ = ~uint32_t{0};
};

}  // namespace spate
