#include "spate/kernels/cpu/simd.h"

#include <algorithm>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spate/kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "spate/kernels/cpu/lanes_inl.h"
#include "spate/kernels/cpu/weighted_pairs_inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {
namespace {

// Stores the pairs of the vectors that start at vector_of(field), and returns their sum.
HWY_INLINE Vector pairs_of(int64_t fields, auto lanes, float& out, const auto& vector_of) {
  Vector sum = all(0);
  Vector squares = all(0);
  for (int64_t field = 0; field < fields; ++field) {
    const Vector value = lanes.load(vector_of(field));
    sum = hn::Add(sum, value);
    squares = hn::MulAdd(value, value, squares);
  }
  lanes.store(out, hn::Mul(all(0.5F), hn::MulSub(sum, sum, squares)));
  return sum;
}

void pairs(kernel::Pairs work) {
  for (int64_t row = 0; row < work.size() / work.dim; ++row) {
    for_vectors(0, work.dim, [&](int64_t column, auto lanes) HWY_ATTR {
      pairs_of(work.fields, lanes, work.out[row * work.dim + column], [&](int64_t field) -> auto& {
        return work.in[(row * work.fields + field) * work.dim + column];
      });
    });
  }
}

void pooled_pairs(kernel::PooledPairs work) {
  for (int64_t row = 0; row < work.size() / work.dim; ++row) {
    const kernel::Indices keys = work.index.subspan(row * work.fields, work.fields);
    for_vectors(0, work.dim, [&](int64_t column, auto lanes) HWY_ATTR {
      const int64_t i = row * work.dim + column;
      lanes.store(work.sums[i],
                  pairs_of(work.fields, lanes, work.out[i], [&](int64_t field) -> auto& {
                    return work.vectors[keys[field] * work.stride + column];
                  }));
    });
  }
}

void pooled_pairs_gradient(kernel::PooledPairsGradient work) {
  for (int64_t row = 0; row < std::ssize(work.gradient) / work.dim; ++row) {
    const kernel::Indices keys = work.index.subspan(row * work.fields, work.fields);
    for_vectors(0, work.dim, [&](int64_t column, auto lanes) HWY_ATTR {
      const Vector sum = lanes.load(work.sums[row * work.dim + column]);
      const Vector gradient = lanes.load(work.gradient[row * work.dim + column]);
      for (const int32_t key : keys) {
        const int64_t i = key * work.stride + column;
        const Vector others = hn::Sub(sum, lanes.load(work.vectors[i]));
        lanes.store(work.to_vectors[i],
                    hn::MulAdd(gradient, others, lanes.load(work.to_vectors[i])));
      }
    });
  }
}

void pairs_gradient(kernel::PairsGradient work) {
  for (int64_t row = 0; row < work.size() / work.dim; ++row) {
    for_vectors(0, work.dim, [&](int64_t column, auto lanes) HWY_ATTR {
      const int64_t first = row * work.fields * work.dim + column;
      const int64_t past = first + work.fields * work.dim;
      Vector sum = all(0);
      for (int64_t i = first; i < past; i += work.dim) sum = hn::Add(sum, lanes.load(work.in[i]));
      const Vector gradient = lanes.load(work.gradient[row * work.dim + column]);
      for (int64_t i = first; i < past; i += work.dim) {
        const Vector others = hn::Sub(sum, lanes.load(work.in[i]));
        lanes.store(work.out[i], hn::Mul(gradient, others), work.accumulate);
      }
    });
  }
}

void bias_gradient(kernel::BiasGradient work) {
  const int64_t columns = work.size();
  if (!work.accumulate) std::ranges::fill(work.out, 0.0F);
  for (int64_t row = 0; row < work.rows; ++row) {
    for_vectors(0, columns, [&](int64_t column, auto lanes) HWY_ATTR {
      const int64_t i = row * columns + column;
      Vector gradient = lanes.load(work.gradient[i]);
      if (!work.activations.empty()) {
        gradient = hn::IfThenZeroElse(hn::Le(lanes.load(work.activations[i]), all(0)), gradient);
        lanes.store(work.gradient[i], gradient);
      }
      lanes.store(work.out[column], gradient, /*accumulate=*/true);
    });
  }
}

// flush(keep * moment + addend)
HWY_INLINE Vector decay(Vector moment, float keep, Vector addend) {
  const Vector next = hn::MulAdd(all(keep), moment, addend);
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(next), all(kernel::kSmallestMoment)), next);
}

void adam(kernel::Adam work, int64_t begin, int64_t end) {
  for_vectors(begin, end, [&](int64_t i, auto lanes) HWY_ATTR {
    const Vector g = hn::Mul(all(work.scale), lanes.load(work.gradient[i]));
    const Vector mean =
        decay(lanes.load(work.mean[i]), work.beta1, hn::Mul(all(1 - work.beta1), g));
    const Vector square =
        decay(lanes.load(work.square[i]), work.beta2, hn::Mul(all(1 - work.beta2), hn::Mul(g, g)));
    lanes.store(work.mean[i], mean);
    lanes.store(work.square[i], square);
    const Vector step = hn::Div(mean, hn::Add(hn::Sqrt(square), all(work.epsilon)));
    lanes.store(work.weights[i], hn::Mul(all(-work.rate), step), /*accumulate=*/true);
  });
}

// As kernel::advance.
HWY_INLINE Vector advance(float& velocity, auto lanes, Vector g, float momentum, bool nesterov) {
  const Vector next =
      decay(lanes.load(velocity), momentum, nesterov ? hn::Mul(all(momentum), g) : g);
  lanes.store(velocity, next);
  return nesterov ? hn::Add(next, g) : next;
}

void momentum(kernel::Momentum work, int64_t begin, int64_t end) {
  for_vectors(begin, end, [&](int64_t i, auto lanes) HWY_ATTR {
    const Vector g = hn::Mul(all(work.scale), lanes.load(work.gradient[i]));
    const Vector step = advance(work.velocity[i], lanes, g, work.momentum, work.nesterov);
    lanes.store(work.weights[i], hn::Mul(all(-work.rate), step), /*accumulate=*/true);
  });
}

void accumulate(kernel::Accumulate work, int64_t begin, int64_t end) {
  const float scale = work.clipped_scale();
  for_vectors(begin, end, [&](int64_t i, auto lanes) HWY_ATTR {
    Vector g = hn::Mul(all(scale), lanes.load(work.gradient[i]));
    if (work.weight_decay != 0) {
      const Vector decayed = hn::MulAdd(all(work.weight_decay), lanes.load(work.weights[i]), g);
      g = work.rule == kernel::Rule::kAdam ? hn::IfThenZeroElse(hn::Eq(g, all(0)), decayed)
                                           : decayed;
    }
    Vector step;
    if (work.rule == kernel::Rule::kAdam) {
      const Vector square =
          decay(lanes.load(work.moment[i]), work.keep, hn::Mul(all(1 - work.keep), hn::Mul(g, g)));
      lanes.store(work.moment[i], square);
      step = hn::Div(hn::Mul(all(work.gain), g), hn::Add(hn::Sqrt(square), all(work.epsilon)));
    } else {
      step = advance(work.moment[i], lanes, g, work.keep, work.rule == kernel::Rule::kNesterov);
    }
    lanes.store(work.unsent[i], step, /*accumulate=*/true);
  });
}

void find_large(std::span<const float> values, uint32_t least, std::vector<uint64_t>& found) {
  const hn::RebindToSigned<Tag> bits;
  const auto bound = hn::Set(bits, static_cast<int32_t>(least));
  for_vectors(0, std::ssize(values), [&](int64_t first, auto lanes) HWY_ATTR {
    const auto magnitudes = hn::BitCast(bits, hn::Abs(lanes.load(values[first])));
    if (hn::AllTrue(bits, hn::Lt(magnitudes, bound))) return;
    for (int64_t i = first; i < std::min(first + kLanes, std::ssize(values)); ++i) {
      if (kernel::magnitude_of(values[i]) >= least)
        found.push_back(kernel::priority_of(i, values[i]));
    }
  });
}

void to_bf16(std::span<const float> in, uint16_t* out) {
  const hn::Rebind<hwy::bfloat16_t, Tag> halves;
  const hn::Rebind<uint16_t, Tag> bits;
  for_vectors(0, std::ssize(in), [&]<bool kWhole>(int64_t i, Lanes<kWhole> lanes) HWY_ATTR {
    const auto rounded = hn::BitCast(bits, hn::DemoteTo(halves, lanes.load(in[i])));
    kWhole ? hn::StoreU(rounded, bits, out + i) : hn::StoreN(rounded, bits, out + i, lanes.count);
  });
}

SimdKernels kernels_of_target() {
  return {pairs,
          pairs_gradient,
          pooled_pairs,
          pooled_pairs_gradient,
          weighted_pairs,
          weighted_pairs_gradient,
          pair_weights_gradient,
          bias_gradient,
          adam,
          momentum,
          accumulate,
          find_large,
          to_bf16};
}

}  // namespace
}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spate {

HWY_EXPORT(kernels_of_target);

SimdKernels simd_kernels() { return HWY_DYNAMIC_DISPATCH(kernels_of_target)(); }

}  // namespace spate
#endif
