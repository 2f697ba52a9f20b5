#include "spate/kernels/cpu/matmul.h"

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <vector>

#include "spate/base/headroom.h"
#include "spate/base/units.h"
#include "spate/kernels/cpu/simd.h"

namespace spate {
namespace {

using dnnl::memory;

// All that oneDNN generates code for: a tile of `rows` rows of the result of a product.
struct TileShape {
  int64_t rows, m, n, k;
  bool transpose_a, transpose_b, bias, accumulate, relu, bf16;

  friend auto operator<=>(const TileShape&, const TileShape&) = default;
};

bool processor_has(dnnl::cpu_isa instructions) {
  const auto needed = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

// Without AVX-512, oneDNN's sgemm is faster than its primitives. But it packs its inputs on every
// call, which a thin product does not repay.
bool suits_sgemm(const TileShape& shape) {
  constexpr int64_t kThinnest = 32;
  return !shape.bf16 && !processor_has(dnnl::cpu_isa::avx512_core) &&
         std::min({shape.rows, shape.n, shape.k}) >= kThinnest;
}

void sgemm(const TileShape& shape, const float* a, const float* b, const float* bias, float* out) {
  const auto [rows, m, n, k, transpose_a, transpose_b, has_bias, accumulate, relu, bf16] = shape;
  dnnl::error::wrap_c_api(
      dnnl_threadpool_interop_sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', rows, n, k, 1,
                                    a, transpose_a ? m : k, b, transpose_b ? k : n,
                                    accumulate ? 1 : 0, out, n, /*threadpool=*/nullptr),
      "could not multiply two matrices");
  for (float* row = out; row < out + rows * n; row += n) {
    if (has_bias) std::transform(row, row + n, bias, row, std::plus());
    if (relu) std::transform(row, row + n, row, [](float sum) { return std::max(sum, 0.0F); });
  }
}

class TileProduct {
 public:
  TileProduct(const dnnl::engine& engine, const TileShape& shape) : engine_(engine), shape_(shape) {
    require_headroom();  // oneDNN does not check what it allocates for its code
    if (suits_sgemm(shape)) return;
    const auto [rows, m, n, k, transpose_a, transpose_b, bias, accumulate, relu, bf16] = shape;
    constexpr auto kF32 = memory::data_type::f32;
    const auto type = bf16 ? memory::data_type::bf16 : kF32;
    a_ = {{rows, k}, type, transpose_a ? memory::dims{1, m} : memory::dims{k, 1}};
    b_ = {{k, n}, type, transpose_b ? memory::format_tag::ba : memory::format_tag::ab};
    out_ = {{rows, n}, kF32, memory::format_tag::ab};
    if (bias) bias_ = {{1, n}, kF32, memory::format_tag::ab};

    dnnl::post_ops after;
    if (accumulate) after.append_sum();
    if (relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    // oneDNN's own scratchpad would be shared by the tiles that run at once.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);

    dnnl_threadpool_interop_set_max_concurrency(1);  // for this thread alone
    const dnnl::matmul::primitive_desc plan(engine, a_, b_, bias_, out_, attributes);
    scratch_ = plan.scratchpad_desc();
    primitive_ = dnnl::matmul(plan);
  }

  void run(const void* a, const void* b, const float* bias, float* out,
           Allocator& allocator) const {
    dnnl_threadpool_interop_set_max_concurrency(1);
    if (!primitive_) {
      return sgemm(shape_, static_cast<const float*>(a), static_cast<const float*>(b), bias, out);
    }
    const Buffer scratch = allocator.allocate(Place::host(), scratch_.get_size());
    const auto at = [&](const memory::desc& layout, const void* data) {
      return memory(layout, engine_, const_cast<void*>(data));
    };
    primitive_.execute(dnnl::stream(engine_),
                       {{DNNL_ARG_SRC, at(a_, a)},
                        {DNNL_ARG_WEIGHTS, at(b_, b)},
                        {DNNL_ARG_BIAS, at(bias_, bias)},
                        {DNNL_ARG_DST, at(out_, out)},
                        {DNNL_ARG_SCRATCHPAD, at(scratch_, scratch.data())}});
  }

 private:
  dnnl::engine engine_;
  TileShape shape_;
  memory::desc a_, b_, bias_, out_, scratch_;
  dnnl::matmul primitive_;  // none if the shape suits sgemm
};

// Thinner tiles would spend too much of their time packing b, and thicker ones would not stay in
// the cache.
int64_t tile_rows(const kernel::Matmul& work, int64_t tiles) {
  constexpr int64_t kLeastProducts = 256 * 1024;
  constexpr int64_t kMostRows = 256;
  constexpr int64_t kRowMultiple = 16;
  if (!work.transpose_a) tiles = std::max(tiles, divide_up(work.m, kMostRows));
  const int64_t rows = std::max(divide_up(work.m, tiles), kLeastProducts / (work.n * work.k));
  return std::min(work.m, round_up(rows, kRowMultiple));
}

// A weight's gradient is a sum over the batch. If it is small, each thread had better sum its own
// rows, which it has in its cache, than read some columns of everyone's.
int64_t rows_in_a_term(const kernel::Matmul& work) {
  constexpr int64_t kRows = 256;
  const bool is_sum = work.transpose_a && !work.transpose_b && work.bias.empty() && !work.relu;
  return is_sum && 2 * work.size() <= kRows * (work.m + work.n) ? std::min(kRows, work.k) : work.k;
}

}  // namespace

struct CpuMatmul::State {
  Allocator& allocator;
  TaskPool& pool;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  bool has_bf16 = processor_has(dnnl::cpu_isa::avx512_core_bf16);
  SimdKernels simd = simd_kernels();

  // Short batches keep bringing new shapes, and the code for each takes some 300 KB. So products
  // that have gone unused are dropped. Those of a power of two rows are few, and are kept: a server
  // makes all its products of them, and may go long without a large one.
  static constexpr int64_t kRunsRemembered = 512;
  struct Reused {
    Reused(const dnnl::engine& engine, const TileShape& shape) : product(engine, shape) {}
    TileProduct product;
    int64_t last_run = 0;
  };
  std::map<TileShape, Reused> products;
  int64_t runs = 0;

  struct Tile {
    const TileProduct* product;
    const void* a;
    const void* b;
    float* out;
  };
  std::vector<Tile> tiles;

  void forget_unused() {
    std::erase_if(products, [&](const auto& entry) {
      const auto& [shape, kept] = entry;
      const bool lasts = !shape.transpose_a && std::has_single_bit<uint64_t>(shape.rows);
      return !lasts && kept.last_run < runs - kRunsRemembered;
    });
  }

  const TileProduct& product(const kernel::Matmul& work, int64_t rows, bool bf16) {
    const TileShape shape = {rows,
                             work.transpose_a ? work.m : 0,
                             work.n,
                             work.k,
                             work.transpose_a,
                             work.transpose_b,
                             !work.bias.empty(),
                             work.accumulate,
                             work.relu,
                             bf16};
    Reused& kept = products.try_emplace(shape, engine, shape).first->second;
    kept.last_run = runs;
    return kept.product;
  }

  Buffer to_bf16(std::span<const float> values) {
    Buffer rounded = allocator.allocate(Place::host(), values.size() * sizeof(uint16_t));
    pool.parallel_slices(std::ssize(values), 64 * 1024, [&](int64_t begin, int64_t end) {
      simd.to_bf16(values.subspan(begin, end - begin),
                   reinterpret_cast<uint16_t*>(rounded.data()) + begin);
    });
    return rounded;
  }

  template <class Value>
  void run(const kernel::Matmul& work, const Value* a, const Value* b) {
    if (++runs % kRunsRemembered == 0) forget_unused();

    const int64_t depth = rows_in_a_term(work);
    const int64_t terms = divide_up(work.k, depth);
    const int64_t size = work.size();
    const Buffer scratch = allocator.allocate(Place::host(), (terms - 1) * size * sizeof(float));
    const std::span later(reinterpret_cast<float*>(scratch.data()), (terms - 1) * size);

    // Two tiles for each thread let one that was busy parsing catch up.
    const int64_t wanted = 2 * pool.threads();
    kernel::Matmul term = work;
    term.k = depth;
    const int64_t rows = tile_rows(term, divide_up(wanted, terms));
    tiles.clear();
    for (int64_t first = 0; first < work.k; first += depth) {
      term.k = std::min(depth, work.k - first);
      if (first > 0) {
        term.out = later.subspan((first / depth - 1) * size, size);
        term.accumulate = false;
      }
      for (int64_t row = 0; row < work.m; row += rows) {
        tiles.push_back({&product(term, std::min(rows, work.m - row), sizeof(Value) == 2),
                         a + (work.transpose_a ? first * work.m + row : row * work.k),
                         b + first * work.n, &term.out[row * work.n]});
      }
    }
    pool.parallel_for(std::ssize(tiles), [&](int64_t i) {
      tiles[i].product->run(tiles[i].a, tiles[i].b, work.bias.data(), tiles[i].out, allocator);
    });
    if (terms > 1) add_terms(later, work.out);
  }

  void add_terms(std::span<const float> terms, std::span<float> out) {
    pool.parallel_slices(std::ssize(out), 16 * 1024, [&](int64_t begin, int64_t end) {
      for (size_t first = 0; first < terms.size(); first += out.size()) {
        for (int64_t i = begin; i < end; ++i) out[i] += terms[first + i];
      }
    });
  }
};

CpuMatmul::CpuMatmul(Allocator& allocator, TaskPool& pool)
    : state_(std::make_unique<State>(allocator, pool)) {}

CpuMatmul::~CpuMatmul() = default;

bool CpuMatmul::has_bf16() const { return state_->has_bf16; }

void CpuMatmul::run(const kernel::Matmul& work) {
  // In a thin product, rounding the inputs takes longer than it saves.
  constexpr int64_t kThinnestBf16 = 96;
  if (work.precision != Precision::kBf16 || !has_bf16() ||
      std::min({work.m, work.n, work.k}) < kThinnestBf16) {
    return state_->run(work, work.a.data(), work.b.data());
  }
  const Buffer a = state_->to_bf16(work.a);
  const Buffer b = state_->to_bf16(work.b);
  state_->run(work, reinterpret_cast<const uint16_t*>(a.data()),
              reinterpret_cast<const uint16_t*>(b.data()));
}

}  // namespace spate
