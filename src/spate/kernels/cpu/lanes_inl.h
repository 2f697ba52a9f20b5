// Highway's vectors, as the tuned kernels use them. Like each `_inl.h`, it is included once for
// every instruction set.

#if defined(SPATE_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPATE_LANES_INL_H
#undef SPATE_LANES_INL_H
#else
#define SPATE_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

inline constexpr int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE Vector all(float value) { return hn::Set(Tag(), value); }

// Loads and stores of a whole vector or, at the end of a row, of its first `count` lanes.
template <bool kWhole>
struct Lanes {
  size_t count = 0;

  HWY_INLINE Vector load(const float& first) const {
    return kWhole ? hn::LoadU(Tag(), &first) : hn::LoadN(Tag(), &first, count);
  }
  HWY_INLINE void store(float& first, Vector value, bool accumulate = false) const {
    if (accumulate) value = hn::Add(value, load(first));
    kWhole ? hn::StoreU(value, Tag(), &first) : hn::StoreN(value, Tag(), &first, count);
  }
};

// Calls body(i, lanes) for each vector of [begin, end).
template <class Body>
HWY_INLINE void for_vectors(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, Lanes<true>{});
  if (begin < end) body(begin, Lanes<false>{static_cast<size_t>(end - begin)});
}

}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
