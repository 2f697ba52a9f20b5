// What every portable kernel is made of.
//
// A kernel is a struct that holds its operands, and is written once for all devices:
//
//   kName          its name in traces and errors
//   size()         the number of work items, which are independent of one another
//   operator()(i)  does item i. Run in a loop, it is the reference; on a grid, the CUDA kernel
//   operands()     its spans. It reads those of const values, and may write the others
//
// Matrices are contiguous and row-major. An optional operand that is absent is an empty span.
// These headers are compiled as CUDA too, so they keep to C++20.

#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>

#ifdef __CUDACC__
#define SPATE_PORTABLE __host__ __device__
#else
#define SPATE_PORTABLE
#endif

namespace spate::kernel {

using Floats = std::span<const float>;
using Indices = std::span<const int32_t>;

// A result either replaces what its memory holds, which may be garbage, or is added to it.
SPATE_PORTABLE inline void store(float& target, float value, bool accumulate) {
  target = accumulate ? target + value : value;
}

// The sum of term(i), in four strands that a compiler may keep in one vector register.
template <class Term>
SPATE_PORTABLE float sum_over(int64_t count, Term term) {
  float strands[4] = {};  // NOLINT(modernize-avoid-c-arrays): std::array is not for devices
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int strand = 0; strand < 4; ++strand) strands[strand] += term(i + strand);
  }
  for (; i < count; ++i) strands[0] += term(i);
  return (strands[0] + strands[2]) + (strands[1] + strands[3]);
}

SPATE_PORTABLE inline float total(const float* values, int64_t count) {
  return sum_over(count, [=](int64_t i) { return values[i]; });
}

SPATE_PORTABLE inline float dot(const float* a, const float* b, int64_t count) {
  return sum_over(count, [=](int64_t i) { return a[i] * b[i]; });
}

}  // namespace spate::kernel
