// The kernels of portable/weighted_pairs.h. They take fields squared products for each value that
// they read, so they first copy a tile of every field's values to where it stays in the cache.

#if defined(SPATE_WEIGHTED_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPATE_WEIGHTED_PAIRS_INL_H
#undef SPATE_WEIGHTED_PAIRS_INL_H
#else
#define SPATE_WEIGHTED_PAIRS_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
#include <vector>

#include "spate/kernels/cpu/lanes_inl.h"
#include "spate/kernels/portable/weighted_pairs.h"

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {

// A few strips of every field. A strip is a vector's worth of the columns of one row.
class PairTile {
 public:
  static constexpr size_t kStrips = 8;
  using Strips = std::array<Vector, kStrips>;

  PairTile(const kernel::CellVectors& in, int64_t first_row, int64_t end_row)
      : in_(in),
        values_(hwy::AllocateAligned<float>((in.fields + 1) * kStrips * kLanes)),
        next_{first_row, 0},
        end_row_(end_row) {}

  // Takes the next strips of those rows. Returns false if there are none.
  HWY_INLINE bool advance() {
    for (used_ = 0; used_ < kStrips && next_.row < end_row_; ++used_) {
      strips_[used_] = next_;
      next_.column += kLanes;
      if (next_.column >= in_.dim) next_ = {next_.row + 1, 0};
    }
    if (used_ < kStrips) std::fill_n(values_.get(), in_.fields * kStrips * kLanes, 0.0F);
    for_strips([&](size_t s, int64_t row, int64_t column, auto lanes) HWY_ATTR {
      for (int64_t f = 0; f < in_.fields; ++f) {
        hn::Store(lanes.load(in_.values[in_.place(row, f) + column]), Tag(), at(f, s));
      }
    });
    return used_ > 0;
  }

  // Calls body(strip, row, column, lanes).
  template <class Body>
  HWY_INLINE void for_strips(const Body& body) const {
    for (size_t s = 0; s < used_; ++s) {
      const auto [row, column] = strips_[s];
      const int64_t left = in_.dim - column;
      left >= kLanes ? body(s, row, column, Lanes<true>{})
                     : body(s, row, column, Lanes<false>{static_cast<size_t>(left)});
    }
  }

  HWY_INLINE Vector value(int64_t field, size_t strip) const {
    return hn::Load(Tag(), at(field, strip));
  }

  // The same strips of a matrix of [rows, dim].
  HWY_INLINE Strips strips_of(kernel::Floats matrix) const {
    Strips strips = zeros();
    for_strips([&](size_t s, int64_t row, int64_t column, auto lanes)
                   HWY_ATTR { strips[s] = lanes.load(matrix[row * in_.dim + column]); });
    return strips;
  }

  // The sum of the first fields, each times its weight.
  HWY_INLINE Strips mix(kernel::Floats weights) const {
    Strips sums = zeros();
    for (int64_t g = 0; g < std::ssize(weights); ++g) {
      const Vector weight = all(weights[g]);
      HWY_UNROLL(8)
      for (size_t s = 0; s < kStrips; ++s) sums[s] = hn::MulAdd(weight, value(g, s), sums[s]);
    }
    return sums;
  }

  HWY_INLINE static Strips zeros() {
    Strips strips;
    HWY_UNROLL(8)
    for (size_t s = 0; s < kStrips; ++s) strips[s] = all(0);
    return strips;
  }

 private:
  struct Strip {
    int64_t row, column;
  };

  float* at(int64_t field, size_t strip) const {
    return values_.get() + (field * kStrips + strip) * kLanes;
  }

  const kernel::CellVectors in_;
  const hwy::AlignedFreeUniquePtr<float[]> values_;  // NOLINT(*-c-arrays)
  std::array<Strip, kStrips> strips_ = {};
  size_t used_ = 0;
  Strip next_;
  const int64_t end_row_;
};

inline void weighted_pairs(kernel::WeightedPairs work) {
  for (PairTile tile(work.in, 0, work.size() / work.in.dim); tile.advance();) {
    PairTile::Strips sums = PairTile::zeros();
    for (int64_t f = 1; f < work.in.fields; ++f) {
      const PairTile::Strips mixed = tile.mix(work.weights.subspan(kernel::pairs_among(f), f));
      for (size_t s = 0; s < sums.size(); ++s)
        sums[s] = hn::MulAdd(tile.value(f, s), mixed[s], sums[s]);
    }
    tile.for_strips([&](size_t s, int64_t row, int64_t column, auto lanes)
                        HWY_ATTR { lanes.store(work.out[row * work.in.dim + column], sums[s]); });
  }
}

inline void weighted_pairs_gradient(kernel::WeightedPairsGradient work) {
  const int64_t fields = work.in.fields;
  std::vector<float> square(fields * fields);
  for (int64_t f = 0; f < fields; ++f) {
    for (int64_t g = 0; g < f; ++g)
      square[f * fields + g] = square[g * fields + f] = work.weights[kernel::pair_of(f, g)];
  }
  for (PairTile tile(work.in, 0, std::ssize(work.gradient) / work.in.dim); tile.advance();) {
    const PairTile::Strips gradient = tile.strips_of(work.gradient);
    for (int64_t f = 0; f < fields; ++f) {
      const PairTile::Strips mixed = tile.mix(std::span(square).subspan(f * fields, fields));
      tile.for_strips([&](size_t s, int64_t row, int64_t column, auto lanes) HWY_ATTR {
        float& to = work.out[work.in.place(row, f) + column];
        lanes.store(to, hn::MulAdd(gradient[s], mixed[s], lanes.load(to)));
      });
    }
  }
}

inline void pair_weights_gradient(kernel::PairWeightsGradient work) {
  constexpr int64_t kRun = kernel::PairWeightsGradient::kRun;
  const int64_t rows = std::ssize(work.gradient) / work.in.dim;
  const int64_t pairs = kernel::pairs_among(work.in.fields);
  const auto sums = hwy::AllocateAligned<float>(pairs * kLanes);
  for (int64_t first = 0; first < rows; first += kRun) {
    std::fill_n(sums.get(), pairs * kLanes, 0.0F);
    for (PairTile tile(work.in, first, std::min(first + kRun, rows)); tile.advance();) {
      const PairTile::Strips gradient = tile.strips_of(work.gradient);
      float* sum = sums.get();
      for (int64_t f = 1; f < work.in.fields; ++f) {
        PairTile::Strips scaled;
        for (size_t s = 0; s < scaled.size(); ++s)
          scaled[s] = hn::Mul(gradient[s], tile.value(f, s));
        for (int64_t g = 0; g < f; ++g, sum += kLanes) {
          Vector total = hn::Load(Tag(), sum);
          HWY_UNROLL(8)
          for (size_t s = 0; s < PairTile::kStrips; ++s)
            total = hn::MulAdd(scaled[s], tile.value(g, s), total);
          hn::Store(total, Tag(), sum);
        }
      }
    }
    for (int64_t pair = 0; pair < pairs; ++pair) {
      work.out[first / kRun * pairs + pair] =
          hn::ReduceSum(Tag(), hn::Load(Tag(), sums.get() + pair * kLanes));
    }
  }
}

}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
