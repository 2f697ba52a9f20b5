// The three loops that the CPU's own products are made of: a dense product, a weighted sum of
// rows, and a transpose. The first two keep a tile of their output in registers.

#if defined(SPATE_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPATE_TILES_INL_H
#undef SPATE_TILES_INL_H
#else
#define SPATE_TILES_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "spate/base/units.h"
#include "spate/kernels/cpu/lanes_inl.h"

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {

// The rows of a matrix, or of a part of one.
template <class Float>
struct Rows {
  Float* data;
  int64_t stride;

  HWY_INLINE Float* operator[](int64_t row) const { return data + row * stride; }
  HWY_INLINE Rows from(int64_t row, int64_t column) const {
    return {(*this)[row] + column, stride};
  }
};

// Where sums go: they are added to what is there if `accumulate`, then to the bias, then rectified.
struct Output {
  Rows<float> rows;
  bool accumulate = false;
  const float* bias = nullptr;
  bool relu = false;

  Output from(int64_t row, int64_t column) const {
    return {rows.from(row, column), accumulate, bias != nullptr ? bias + column : nullptr, relu};
  }
  // For one of several parts of the sums.
  Output part(bool first, bool last) const {
    return {rows, accumulate || !first, last ? bias : nullptr, last && relu};
  }
};

// kRows rows of an output, kVectors vectors wide. Its loops are unrolled, so that it needs no
// memory.
template <int kRows, int kVectors, bool kWhole>
struct Tile {
  Lanes<kWhole> lanes;
  Vector sums[kRows * kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array has no target

  template <class Body>
  HWY_INLINE void each(const Body& body) {
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) body(sums[i], i / kVectors, i % kVectors * kLanes);
  }

  HWY_INLINE void begin(const Output& out, int64_t first) {
    if (!out.accumulate) return each([](Vector& sum, int, int64_t) HWY_ATTR { sum = all(0); });
    each([&](Vector& sum, int row, int64_t i)
             HWY_ATTR { sum = lanes.load(out.rows[first + row][i]); });
  }

  HWY_INLINE void end(const Output& out, int64_t first) {
    if (out.bias != nullptr) {
      each([&](Vector& sum, int, int64_t i)
               HWY_ATTR { sum = hn::Add(sum, lanes.load(out.bias[i])); });
    }
    // Not Max(), which may lose a NaN.
    if (out.relu) {
      each([](Vector& sum, int, int64_t)
               HWY_ATTR { sum = hn::IfThenZeroElse(hn::Lt(sum, all(0)), sum); });
    }
    each([&](Vector& sum, int row, int64_t i)
             HWY_ATTR { lanes.store(out.rows[first + row][i], sum); });
  }
};

// out = a b. Element (i, j) of `a` is a[i][j * a_step], so it may be transposed.
struct Product {
  Rows<const float> a;
  int64_t a_step = 1;
  Rows<const float> b;
  Output out;
  int64_t m = 0, n = 0, k = 0;
};

// The rows from `row` to `end`, in one column of tiles.
template <int kRows, int kVectors, bool kWhole>
HWY_NOINLINE void multiply_tiles(const Product& whole, int64_t row, int64_t end, int64_t column) {
  const Product p = whole;  // a copy, which no store can change
  const Output out = p.out.from(0, column);
  for (; row < end; row += kRows) {
    Tile<kRows, kVectors, kWhole> tile;
    tile.lanes.count = p.n - column;
    tile.begin(out, row);
    const float* a = p.a[row];
    const float* b = p.b.data + column;
    for (int64_t j = 0; j < p.k; ++j, a += p.a_step, b += p.b.stride) {
      tile.each([&](Vector& sum, int i, int64_t lane) HWY_ATTR {
        sum = hn::MulAdd(all(a[i * p.a.stride]), tile.lanes.load(b[lane]), sum);
      });
    }
    tile.end(out, row);
  }
}

template <int kVectors, bool kWhole>
HWY_INLINE void multiply_columns(const Product& p, int64_t column) {
  // Tiles of fewer than four rows wait for their own sums, so 8 rows are two fours.
  const int64_t sixes = (p.m / 6 - (p.m > 6 && p.m % 6 / 2 == 1 ? 1 : 0)) * 6;
  const int64_t fours = sixes + (p.m - sixes) / 4 * 4;
  if (sixes > 0) multiply_tiles<6, kVectors, kWhole>(p, 0, sixes, column);
  if (fours > sixes) multiply_tiles<4, kVectors, kWhole>(p, sixes, fours, column);
  if (p.m > fours) multiply_tiles<1, kVectors, kWhole>(p, fours, p.m, column);
}

// For operands that fit the nearest cache.
inline void multiply(const Product& p) {
  int64_t column = 0;
  if constexpr (kLanes >= 16) {  // with twice the registers
    for (; column + 4 * kLanes <= p.n; column += 4 * kLanes) multiply_columns<4, true>(p, column);
  }
  for (; column + 2 * kLanes <= p.n; column += 2 * kLanes) multiply_columns<2, true>(p, column);
  for (; column + kLanes <= p.n; column += kLanes) multiply_columns<1, true>(p, column);
  if (column < p.n) multiply_columns<1, false>(p, column);
}

// out[i] = the sum over list i of weights[j] * in[index[j] - first_row].
//
// List i runs from place i * step + from to place i * step + to, where a place is looked up in
// `offsets` if there are any.
struct Combination {
  Rows<const float> in;
  int64_t first_row = 0;
  const int32_t* index = nullptr;
  const float* weights = nullptr;
  const int32_t* offsets = nullptr;
  int64_t step = 1, from = 0, to = 1;
  int64_t lists = 0;
  Output out;
};

template <int kVectors, bool kWhole>
HWY_NOINLINE void combine_tiles(const Combination& whole, int64_t width) {
  const Combination c = whole;
  for (int64_t list = 0; list < c.lists; ++list) {
    int64_t j = list * c.step + c.from;
    int64_t end = list * c.step + c.to;
    if (c.offsets != nullptr) {
      j = c.offsets[j];
      end = c.offsets[end];
    }
    Tile<1, kVectors, kWhole> tile;
    tile.lanes.count = width;
    tile.begin(c.out, list);
    if (c.weights == nullptr) {
      for (; j < end; ++j) {
        const float* const in = c.in[c.index[j] - c.first_row];
        tile.each([&](Vector& sum, int, int64_t i)
                      HWY_ATTR { sum = hn::Add(sum, tile.lanes.load(in[i])); });
      }
    }
    for (; j < end; ++j) {
      const float* const in = c.in[c.index[j] - c.first_row];
      const Vector weight = all(c.weights[j]);
      tile.each([&](Vector& sum, int, int64_t i)
                    HWY_ATTR { sum = hn::MulAdd(weight, tile.lanes.load(in[i]), sum); });
    }
    tile.end(c.out, list);
  }
}

// A panel is as many columns as combine() takes: enough sums to hide their latency, and few enough
// for the registers.
inline constexpr int kPanelVectors = kLanes >= 16 ? 8 : 10;
inline constexpr int64_t kWidestPanel = kPanelVectors * kLanes;

// Calls body(column, width) for panels of whole pairs of vectors that are alike in width, and then
// for what is left, a vector at a time.
template <class Body>
HWY_INLINE void for_panels(int64_t columns, const Body& body) {
  const int64_t pairs = columns / (2 * kLanes);
  const int64_t panels = divide_up(2 * pairs, int64_t{kPanelVectors});
  int64_t column = 0;
  for (int64_t panel = 1; column < columns; ++panel) {
    const int64_t end =
        panel <= panels ? pairs * panel / panels * 2 * kLanes : std::min(column + kLanes, columns);
    body(column, end - column);
    column = end;
  }
}

// Over the width of a panel.
inline void combine(const Combination& c, int64_t width) {
  static constexpr auto kByPairs = []<int... kPairs>(std::integer_sequence<int, kPairs...>) {
    return std::array{&combine_tiles<std::max(2 * kPairs, 1), true>...};
  }(std::make_integer_sequence<int, kPanelVectors / 2 + 1>());
  width < kLanes ? combine_tiles<1, false>(c, width) : kByPairs[width / (2 * kLanes)](c, width);
}

// out[j][i] = in[i][j]
inline void transpose(Rows<const float> in, int64_t rows, int64_t columns, Rows<float> out) {
  const hn::FixedTag<float, 4> four;
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t i = 0; i < whole_rows; i += 4) {
    for (int64_t j = 0; j < whole_columns; j += 4) {
      const auto load = [&](int64_t row) HWY_ATTR { return hn::LoadU(four, in[i + row] + j); };
      const auto low_even = hn::InterleaveLower(four, load(0), load(2));
      const auto low_odd = hn::InterleaveLower(four, load(1), load(3));
      const auto high_even = hn::InterleaveUpper(four, load(0), load(2));
      const auto high_odd = hn::InterleaveUpper(four, load(1), load(3));
      hn::StoreU(hn::InterleaveLower(four, low_even, low_odd), four, out[j] + i);
      hn::StoreU(hn::InterleaveUpper(four, low_even, low_odd), four, out[j + 1] + i);
      hn::StoreU(hn::InterleaveLower(four, high_even, high_odd), four, out[j + 2] + i);
      hn::StoreU(hn::InterleaveUpper(four, high_even, high_odd), four, out[j + 3] + i);
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; ++j) out[j][i] = in[i][j];
  }
}

}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
