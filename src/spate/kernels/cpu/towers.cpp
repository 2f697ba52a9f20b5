#include "spate/kernels/cpu/towers.h"

#include <algorithm>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spate/kernels/cpu/towers.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
#include "spate/kernels/cpu/lanes_inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {
namespace {

using kernel::Heads;

HWY_INLINE float dot(const float* a, const float* b, int64_t count) {
  Vector sum = all(0);
  for_vectors(0, count, [&](int64_t i, auto lanes) HWY_ATTR {
    sum = hn::MulAdd(lanes.load(a[i]), lanes.load(b[i]), sum);
  });
  return hn::ReduceSum(Tag(), sum);
}

// Lanes past the end of a row read as `other`.
template <bool kWhole>
HWY_INLINE Vector within(Lanes<kWhole> lanes, Vector values, float other) {
  return kWhole ? values : hn::IfThenElse(hn::FirstN(Tag(), lanes.count), values, all(other));
}

HWY_INLINE float largest_of(const float* values, int64_t count, float least) {
  Vector largest = all(least);
  for_vectors(0, count, [&](int64_t i, auto lanes) HWY_ATTR {
    largest = hn::Max(largest, within(lanes, lanes.load(values[i]), least));
  });
  return hn::ReduceMax(Tag(), largest);
}

// Replaces each value by exp(value - largest), and returns their sum. What would soon be denormal,
// and slow every product after it, becomes 0.
HWY_INLINE float exponentiate(float* values, int64_t count, float largest) {
  constexpr float kLeast = -50;
  Vector sum = all(0);
  for_vectors(0, count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Vector power = within(lanes, hn::Sub(lanes.load(values[i]), all(largest)), 2 * kLeast);
    const Vector term =
        hn::IfThenZeroElse(hn::Lt(power, all(kLeast)), hn::Exp(Tag(), hn::Max(power, all(kLeast))));
    lanes.store(values[i], term);
    sum = hn::Add(sum, term);
  });
  return hn::ReduceSum(Tag(), sum);
}

HWY_INLINE void scale(const float* in, float factor, float* out, int64_t count,
                      bool accumulate = false) {
  for_vectors(0, count, [&](int64_t i, auto lanes) HWY_ATTR {
    lanes.store(out[i], hn::Mul(all(factor), lanes.load(in[i])), accumulate);
  });
}

// Values that lie a stride apart, which may be negative.
struct Strided {
  const float* first;
  int64_t stride;

  const float& operator[](int64_t i) const { return first[i * stride]; }
};

// out = factor * the sum of weights[i] * rows[i]. Four vectors of it at a time stay in registers.
HWY_INLINE void mix_rows(Strided weights, Strided rows, int64_t count, int64_t dim, float factor,
                         float* out, bool accumulate) {
  int64_t column = 0;
  for (constexpr Lanes<true> kAll; column + 4 * kLanes <= dim; column += 4 * kLanes) {
    Vector sums[4] = {all(0), all(0), all(0), all(0)};  // NOLINT(modernize-avoid-c-arrays)
    for (int64_t i = 0; i < count; ++i) {
      for (int j = 0; j < 4; ++j)
        sums[j] = hn::MulAdd(all(weights[i]), kAll.load((&rows[i])[column + j * kLanes]), sums[j]);
    }
    for (int j = 0; j < 4; ++j)
      kAll.store(out[column + j * kLanes], hn::Mul(all(factor), sums[j]), accumulate);
  }
  for_vectors(column, dim, [&](int64_t at, auto lanes) HWY_ATTR {
    Vector sum = all(0);
    for (int64_t i = 0; i < count; ++i)
      sum = hn::MulAdd(all(weights[i]), lanes.load((&rows[i])[at]), sum);
    lanes.store(out[at], hn::Mul(all(factor), sum), accumulate);
  });
}

// The rows of one part that an item attends to, the nearest first.
HWY_INLINE Strided looking_back(const auto& work, int64_t item, Heads::Part part) {
  return {&work.in[work.heads.start(item, part)], -work.heads.stride()};
}

void attention(kernel::Attention work) {
  const auto [heads, dim, window] = work.heads;
  const float factor = work.heads.scale();
  for (int64_t i = 0; i < work.size(); ++i) {
    const int64_t reach = work.heads.reach(kernel::rows_before(work.places, i / heads));
    const float* const query = &work.in[work.heads.start(i, Heads::kQuery)];
    const float* const bias = &work.bias[i % heads * window];
    const Strided keys = looking_back(work, i, Heads::kKey);
    float* const shares = &work.shares[i * window];
    for (int64_t back = 0; back < reach; ++back)
      shares[back] = factor * dot(query, &keys[back], dim) + bias[back];
    const float sum = exponentiate(shares, reach, largest_of(shares, reach, shares[0]));
    scale(shares, 1 / sum, shares, reach);
    std::fill(shares + reach, shares + window, 0.0F);
    mix_rows({shares, 1}, looking_back(work, i, Heads::kValue), reach, dim, 1, &work.out[i * dim],
             false);
  }
}

void attention_query_gradient(kernel::AttentionQueryGradient work) {
  const auto [heads, dim, window] = work.heads;
  for (int64_t i = 0; i < work.size(); ++i) {
    const int64_t reach = work.heads.reach(kernel::rows_before(work.places, i / heads));
    const Strided values = looking_back(work, i, Heads::kValue);
    const float* const shares = &work.shares[i * window];
    float* const scores = &work.to_scores[i * window];
    float mean = 0;
    for (int64_t back = 0; back < reach; ++back) {
      scores[back] = dot(&work.gradient[i * dim], &values[back], dim);
      mean += scores[back] * shares[back];
    }
    for (int64_t back = 0; back < reach; ++back)
      scores[back] = shares[back] * (scores[back] - mean);
    std::fill(scores + reach, scores + window, 0.0F);
    mix_rows({scores, 1}, looking_back(work, i, Heads::kKey), reach, dim, work.heads.scale(),
             &work.to_in[work.heads.start(i, Heads::kQuery)], work.accumulate);
  }
}

void attention_key_gradient(kernel::AttentionKeyGradient work) {
  const auto [heads, dim, window] = work.heads;
  const int64_t next_pair = heads * window + 1;
  for (int64_t i = 0; i < work.size(); ++i) {
    const int64_t reach = work.heads.reach(kernel::rows_after(work.places, i / heads));
    mix_rows({&work.to_scores[i * window], next_pair},
             {&work.in[work.heads.start(i, Heads::kQuery)], work.heads.stride()}, reach, dim,
             work.heads.scale(), &work.to_in[work.heads.start(i, Heads::kKey)], work.accumulate);
    mix_rows({&work.shares[i * window], next_pair}, {&work.gradient[i * dim], heads * dim}, reach,
             dim, 1, &work.to_in[work.heads.start(i, Heads::kValue)], work.accumulate);
  }
}

void log_partition(kernel::LogPartition work) {
  const int64_t negatives = work.negatives;
  for (int64_t event = 0; event < work.size(); ++event) {
    const int64_t query = work.begin(event);
    if (query < 0) continue;
    float* const logits = &work.logits[query * negatives];
    const float largest = largest_of(logits, negatives, kernel::LogPartition::kNever);
    const float sum = exponentiate(logits, negatives, largest);
    scale(logits, 1 / sum, logits, negatives);
    work.out[query] = largest + std::log(sum);
  }
}

HWY_INLINE float mean_of(const float* values, int64_t count) {
  Vector sum = all(0);
  for_vectors(0, count,
              [&](int64_t i, auto lanes) HWY_ATTR { sum = hn::Add(sum, lanes.load(values[i])); });
  return hn::ReduceSum(Tag(), sum) / static_cast<float>(count);
}

void normalize(kernel::Normalize work) {
  const int64_t columns = work.columns;
  for (int64_t row = 0; row < work.size(); ++row) {
    const float* const in = &work.in[row * columns];
    float* const out = &work.out[row * columns];
    const Vector mean = all(mean_of(in, columns));
    for_vectors(0, columns, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(out[i], hn::Sub(lanes.load(in[i]), mean));
    });
    const float variance = dot(out, out, columns) / static_cast<float>(columns);
    work.scales[row] = 1 / std::sqrt(variance + kernel::Normalize::kEpsilon);
    scale(out, work.scales[row], out, columns);
  }
}

void normalize_gradient(kernel::NormalizeGradient work) {
  const int64_t columns = work.columns;
  for (int64_t row = 0; row < work.size(); ++row) {
    const float* const gradient = &work.gradient[row * columns];
    const float* const normal = &work.normal[row * columns];
    const Vector mean = all(mean_of(gradient, columns));
    const Vector along = all(dot(gradient, normal, columns) / static_cast<float>(columns));
    for_vectors(0, columns, [&](int64_t i, auto lanes) HWY_ATTR {
      const Vector rest =
          hn::NegMulAdd(along, lanes.load(normal[i]), hn::Sub(lanes.load(gradient[i]), mean));
      lanes.store(work.out[row * columns + i], hn::Mul(all(work.scales[row]), rest),
                  work.accumulate);
    });
  }
}

// The compiler vectorises the hash, where the instruction set can multiply its words.
void dropout(kernel::Dropout work) {
  const auto least = static_cast<uint64_t>(std::ceil(work.share * 0x1p24F)) << 40;
  const float kept = 1 / (1 - work.share);
  const float* __restrict const in = work.in.data();
  float* __restrict const out = work.out.data();
  const int64_t size = work.size();
  if (!work.accumulate) std::fill_n(out, size, 0.0F);
  uint64_t counter = work.seed;
  for (int64_t i = 0; i < size; ++i, counter += kGoldenGamma)
    out[i] += in[i] * (static_cast<float>(mix(counter) >= least) * kept);
}

void scale_rows(kernel::ScaleRows work) {
  for (int64_t row = 0; row < work.size(); ++row) {
    scale(&work.in[row * work.columns], work.scales[row * work.stride],
          &work.out[row * work.columns], work.columns, work.accumulate);
  }
}

SimdTowers towers_of_target() {
  return {attention,
          attention_query_gradient,
          attention_key_gradient,
          log_partition,
          normalize,
          normalize_gradient,
          dropout,
          scale_rows};
}

}  // namespace
}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spate {

HWY_EXPORT(towers_of_target);

SimdTowers simd_towers() { return HWY_DYNAMIC_DISPATCH(towers_of_target)(); }

}  // namespace spate
#endif
