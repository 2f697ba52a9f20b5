#include "spate/kernels/cpu/products.h"

#include <algorithm>
#include <span>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spate/kernels/cpu/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "spate/kernels/cpu/tiles_inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace spate::HWY_NAMESPACE {
namespace {

// What may stay in the nearest cache while other values stream through it, and in the next.
constexpr int64_t kFloatsInL1 = 6400;
constexpr int64_t kFloatsInL2 = 32 * 1024;

template <class T>
class Scratch {
 public:
  Scratch(Allocator& allocator, int64_t size)
      : memory_(allocator.allocate(Place::host(), size * sizeof(T))) {}
  T* data() const { return reinterpret_cast<T*>(memory_.data()); }

 private:
  Buffer memory_;
};

template <class T>
const T* or_null(std::span<const T> values) {
  return values.empty() ? nullptr : values.data();
}

template <class Work>
Output output_of(const Work& work) {
  return {{work.out.data(), work.n}, work.accumulate, or_null(work.bias), work.relu};
}

void pool(const kernel::Pool& work) {
  if (work.width == 1) {  // which would leave all lanes but one idle
    kernel::Pool column = work;
    column.width = 1;  // as a constant, it removes the portable form's division
    for (int64_t list = 0; list < work.lists; ++list) column(list);
    return;
  }
  for_panels(work.width, [&](int64_t column, int64_t width) {
    combine({.in = {work.in.empty() ? nullptr : &work.in[column], work.in_stride},
             .index = work.index.data(),
             .weights = or_null(work.weights),
             .offsets = or_null(work.offsets),
             .lists = work.lists,
             .out = {{&work.out[column], work.out_stride}, work.accumulate}},
            width);
  });
}

// A panel of outputs at a time, and within it a few fields, whose keys' products stay in the cache.
void pooled_matmul(const kernel::PooledMatmul& work, Allocator& allocator) {
  const kernel::Indices starts = work.starts;
  const Rows vectors = {work.vectors.data(), work.stride};
  const Rows weight = {work.weight.data(), work.n};
  int64_t room = kFloatsInL2 / kWidestPanel;  // in keys
  for (int64_t field = 0; field < work.fields(); ++field) {
    room = std::max<int64_t>(room, starts[field + 1] - starts[field]);
  }
  const Scratch<float> scratch(allocator, room * kWidestPanel);

  for_panels(work.n, [&](int64_t column, int64_t width) {
    const Rows products = {scratch.data(), width};
    int64_t field = 0;
    do {
      const int64_t from = field;
      for (; field < work.fields() && starts[field + 1] - starts[from] <= room; ++field) {
        multiply({.a = vectors.from(starts[field], 0),
                  .b = weight.from(field * work.dim, column),
                  .out = {products.from(starts[field] - starts[from], 0)},
                  .m = starts[field + 1] - starts[field],
                  .n = width,
                  .k = work.dim});
      }
      combine({.in = {products.data, width},
               .first_row = starts[from],
               .index = work.index.data(),
               .weights = or_null(work.weights),
               .offsets = or_null(work.offsets),
               .step = work.fields(),
               .from = from,
               .to = field,
               .lists = work.size() / work.n,
               .out = output_of(work).from(0, column).part(from == 0, field == work.fields())},
              width);
    } while (field < work.fields());
  });
}

void pooled_matmul_gradient(const kernel::PooledMatmulGradient& work, Allocator& allocator) {
  constexpr int64_t kKeysAtOnce = 48;
  const kernel::Indices starts = work.starts;
  const Rows vectors = {work.vectors.data(), work.stride};
  const Rows weight = {work.weight.data(), work.n};
  const Output to_vectors = {{work.to_vectors.data(), work.stride}, /*accumulate=*/true};
  const Output to_weight = {{work.to_weight.data(), work.n}, work.accumulate};
  const Scratch<float> sums(allocator, kKeysAtOnce * kWidestPanel);
  const Scratch<float> turned(allocator, kWidestPanel * work.dim);

  for_panels(work.n, [&](int64_t column, int64_t width) {
    for (int64_t field = 0; field + 1 < std::ssize(starts); ++field) {
      transpose(weight.from(field * work.dim, column), work.dim, width, {turned.data(), work.dim});
      int64_t key = starts[field];
      do {  // also for a field without keys, whose gradient is zeros
        const int64_t keys = std::min(kKeysAtOnce, starts[field + 1] - key);
        if (keys > 0) {
          combine({.in = {&work.gradient[column], work.n},
                   .index = work.rows.data(),
                   .weights = or_null(work.weights),
                   .offsets = &work.offsets[key],
                   .lists = keys,
                   .out = {{sums.data(), width}}},
                  width);
        }
        multiply({.a = {sums.data(), width},
                  .b = {turned.data(), work.dim},
                  .out = to_vectors.from(key, 0),
                  .m = keys,
                  .n = work.dim,
                  .k = width});
        multiply({.a = {vectors[key], 1},
                  .a_step = work.stride,
                  .b = {sums.data(), width},
                  .out = to_weight.from(field * work.dim, column).part(key == starts[field], true),
                  .m = work.dim,
                  .n = width,
                  .k = keys});
        key += keys;
      } while (key < starts[field + 1]);
    }
  });
}

// Copies a block of `b`, as the product reads it, to rows that are `width` apart.
void pack(const kernel::Matmul& work, int64_t first, int64_t depth, int64_t column, int64_t width,
          float* packed) {
  const Rows b = {work.b.data(), work.transpose_b ? work.k : work.n};
  if (work.transpose_b) return transpose(b.from(column, first), width, depth, {packed, width});
  for (int64_t j = 0; j < depth; ++j) {
    for_vectors(0, width, [&](int64_t i, auto lanes) HWY_ATTR {
      lanes.store(packed[j * width + i], lanes.load(b[first + j][column + i]));
    });
  }
}

void thin_matmul(const kernel::Matmul& work, Allocator& allocator) {
  constexpr int64_t kWidth = 64;
  constexpr int64_t kDepth = 64;
  constexpr int64_t kHeight = 48;
  const Scratch<float> packed(allocator, work.transpose_b ? kWidth * kDepth : 0);
  const Rows a = {work.a.data(), work.transpose_a ? 1 : work.k};
  const int64_t a_step = work.transpose_a ? work.m : 1;
  for (int64_t column = 0; column < work.n; column += kWidth) {
    const int64_t width = std::min(kWidth, work.n - column);
    for (int64_t first = 0; first < work.k; first += kDepth) {
      const int64_t depth = std::min(kDepth, work.k - first);
      if (work.transpose_b) pack(work, first, depth, column, width, packed.data());
      const Rows b = work.transpose_b ? Rows<const float>{packed.data(), width}
                                      : Rows{&work.b[first * work.n + column], work.n};
      const Output out = output_of(work).part(first == 0, first + depth == work.k);
      for (int64_t row = 0; row < work.m; row += kHeight) {
        multiply({a.from(row, first * a_step), a_step, b, out.from(row, column),
                  std::min(kHeight, work.m - row), width, depth});
      }
    }
  }
}

// NaN is not zero.
HWY_INLINE auto is_nonzero(Vector values) { return hn::Not(hn::Eq(values, all(0))); }

int64_t count_nonzeros(kernel::Floats values) {
  int64_t count = 0;
  for_vectors(0, std::ssize(values), [&](int64_t i, auto lanes) HWY_ATTR {
    count += hn::CountTrue(Tag(), is_nonzero(lanes.load(values[i])));
  });
  return count;
}

// The left side of a product in compressed sparse rows, a block of its columns after another.
class CompressedBlocks {
 public:
  // The rows of `b` that a block meets, over a panel, fill the nearest cache.
  static constexpr int64_t kDepth = kFloatsInL1 / kWidestPanel / kLanes * kLanes;

  CompressedBlocks(const kernel::Matmul& work, int64_t nonzeros, Allocator& allocator)
      : rows_(work.m),
        values_(allocator, nonzeros + kLanes),
        columns_(allocator, nonzeros + kLanes),
        offsets_(allocator, divide_up(work.k, kDepth) * work.m + 1) {
    constexpr int64_t kRowsAtOnce = 32;
    const Scratch<float> turned(allocator, work.transpose_a ? kRowsAtOnce * kDepth : 0);
    offsets_.data()[0] = 0;
    for (int64_t first = 0; first < work.k; first += kDepth) {
      const int64_t depth = std::min(kDepth, work.k - first);
      for (int64_t row = 0; row < work.m; row += kRowsAtOnce) {
        const int64_t rows = std::min(kRowsAtOnce, work.m - row);
        if (work.transpose_a) {
          transpose({&work.a[first * work.m + row], work.m}, depth, rows, {turned.data(), kDepth});
          append({turned.data(), kDepth}, rows, depth);
        } else {
          append({&work.a[row * work.k + first], work.k}, rows, depth);
        }
      }
    }
  }

  Combination block(int64_t first_column, Rows<const float> b, const Output& out) const {
    return {.in = b,
            .index = columns_.data(),
            .weights = values_.data(),
            .offsets = offsets_.data() + first_column / kDepth * rows_,
            .lists = rows_,
            .out = out};
  }

 private:
  void append(Rows<const float> a, int64_t rows, int64_t depth) {
    const hn::RebindToSigned<Tag> ints;
    float* const values = values_.data();
    int32_t* const columns = columns_.data();
    int32_t* const offsets = offsets_.data() + lists_;
    int64_t end = offsets[0];
    for (int64_t row = 0; row < rows; ++row) {
      for_vectors(0, depth, [&](int64_t i, auto lanes) HWY_ATTR {
        const Vector some = lanes.load(a[row][i]);
        const auto kept = is_nonzero(some);
        const auto places = hn::Add(hn::Iota(ints, 0), hn::Set(ints, static_cast<int32_t>(i)));
        hn::StoreU(hn::Compress(some, kept), Tag(), values + end);
        hn::StoreU(hn::Compress(places, hn::RebindMask(ints, kept)), ints, columns + end);
        end += hn::CountTrue(Tag(), kept);
      });
      offsets[row + 1] = static_cast<int32_t>(end);
    }
    lists_ += rows;
  }

  int64_t rows_;
  int64_t lists_ = 0;
  Scratch<float> values_;
  Scratch<int32_t> columns_;  // within the block
  Scratch<int32_t> offsets_;
};

void sparse_matmul(const kernel::Matmul& work, int64_t nonzeros, Allocator& allocator) {
  constexpr int64_t kDepth = CompressedBlocks::kDepth;
  const CompressedBlocks a(work, nonzeros, allocator);
  const Scratch<float> packed(allocator, kDepth * kWidestPanel);
  for_panels(work.n, [&](int64_t column, int64_t width) {
    for (int64_t first = 0; first < work.k; first += kDepth) {
      const int64_t depth = std::min(kDepth, work.k - first);
      pack(work, first, depth, column, width, packed.data());
      const Output out = output_of(work).from(0, column).part(first == 0, first + depth == work.k);
      combine(a.block(first, {packed.data(), width}, out), width);
    }
  });
}

// a' b = (b' a)'
void sparse_right_matmul(const kernel::Matmul& work, int64_t nonzeros, Allocator& allocator) {
  const Scratch<float> turned(allocator, work.size());
  sparse_matmul({.a = work.b,
                 .b = work.a,
                 .out = {turned.data(), work.out.size()},
                 .m = work.n,
                 .n = work.m,
                 .k = work.k,
                 .transpose_a = true},
                nonzeros, allocator);
  constexpr int64_t kRowsAtOnce = 16;  // so that whole cache lines are written
  for (int64_t row = 0; row < work.n; row += kRowsAtOnce) {
    transpose({turned.data() + row * work.m, work.m}, std::min(kRowsAtOnce, work.n - row), work.m,
              {&work.out[row], work.n});
  }
}

// A sparse product loads a vector for each multiplication, which wider vectors feel more.
SimdProducts products_of_target() {
  return {pool,          pooled_matmul,       pooled_matmul_gradient, thin_matmul,
          sparse_matmul, sparse_right_matmul, count_nonzeros,         kLanes >= 16 ? 0.4 : 0.6};
}

}  // namespace
}  // namespace spate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spate {

HWY_EXPORT(products_of_target);

SimdProducts simd_products() { return HWY_DYNAMIC_DISPATCH(products_of_target)(); }

}  // namespace spate
#endif
