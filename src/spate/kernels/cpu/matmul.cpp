#include "spate/kernels/cpu/matmul.h"

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "spate/base/headroom.h"
#include "spate/kernels/cpu/products.h"
#include "spate/kernels/cpu/simd.h"

namespace spate {
namespace {

using dnnl::memory;

// All that oneDNN generates code for.
struct ProductShape {
  int64_t m, n, k;
  bool transpose_a, transpose_b, bias, accumulate, relu, bf16;

  friend auto operator<=>(const ProductShape&, const ProductShape&) = default;
};

bool processor_has(dnnl::cpu_isa instructions) {
  const auto needed = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

// Without AVX-512, oneDNN's sgemm is faster than its primitives. But it packs its inputs on every
// call, which a product of few rows does not repay.
bool suits_sgemm(const ProductShape& shape) {
  constexpr int64_t kFewestRows = 32;
  return !shape.bf16 && !processor_has(dnnl::cpu_isa::avx512_core) && shape.m >= kFewestRows;
}

void sgemm(const ProductShape& shape, const float* a, const float* b, const float* bias,
           float* out) {
  const auto [m, n, k, transpose_a, transpose_b, has_bias, accumulate, relu, bf16] = shape;
  dnnl::error::wrap_c_api(
      dnnl_threadpool_interop_sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', m, n, k, 1, a,
                                    transpose_a ? m : k, b, transpose_b ? k : n, accumulate ? 1 : 0,
                                    out, n, /*threadpool=*/nullptr),
      "could not multiply two matrices");
  for (float* row = out; row < out + m * n; row += n) {
    if (has_bias) std::transform(row, row + n, bias, row, std::plus());
    if (relu) std::transform(row, row + n, row, [](float sum) { return std::max(sum, 0.0F); });
  }
}

class DenseProduct {
 public:
  DenseProduct(const dnnl::engine& engine, const ProductShape& shape)
      : engine_(engine), shape_(shape) {
    require_headroom();  // oneDNN does not check what it allocates for its code
    if (suits_sgemm(shape)) return;
    const auto [m, n, k, transpose_a, transpose_b, bias, accumulate, relu, bf16] = shape;
    constexpr auto kF32 = memory::data_type::f32;
    const auto type = bf16 ? memory::data_type::bf16 : kF32;
    a_ = {{m, k}, type, transpose_a ? memory::dims{1, m} : memory::dims{k, 1}};
    b_ = {{k, n}, type, transpose_b ? memory::format_tag::ba : memory::format_tag::ab};
    out_ = {{m, n}, kF32, memory::format_tag::ab};
    if (bias) bias_ = {{1, n}, kF32, memory::format_tag::ab};

    dnnl::post_ops after;
    if (accumulate) after.append_sum();
    if (relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    // oneDNN's own scratchpad would be shared by the slices that run at once.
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
  ProductShape shape_;
  memory::desc a_, b_, bias_, out_, scratch_;
  dnnl::matmul primitive_;  // none if the shape suits sgemm
};

}  // namespace

struct CpuMatmul::State {
  Allocator& allocator;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  bool has_bf16 = processor_has(dnnl::cpu_isa::avx512_core_bf16);
  SimdKernels simd = simd_kernels();
  SimdProducts own = simd_products();

  // oneDNN generates code for each shape, which takes far longer than a request does, and some
  // 300 KB. So a product's rows are cut into runs that are powers of two. A weight's gradient
  // cannot be, and short batches keep bringing new ones, so those that go unused are dropped.
  static constexpr int64_t kRunsRemembered = 512;
  struct Reused {
    Reused(const dnnl::engine& engine, const ProductShape& shape) : product(engine, shape) {}
    DenseProduct product;
    int64_t last_run = 0;
  };
  std::map<ProductShape, Reused> products;
  int64_t runs = 0;

  void forget_unused() {
    std::erase_if(products, [&](const auto& entry) {
      const auto& [shape, kept] = entry;
      return shape.transpose_a && kept.last_run < runs - kRunsRemembered;
    });
  }

  Buffer to_bf16(std::span<const float> values) {
    Buffer rounded = allocator.allocate(Place::host(), values.size() * sizeof(uint16_t));
    simd.to_bf16(values, reinterpret_cast<uint16_t*>(rounded.data()));
    return rounded;
  }

  template <class Value>
  void run_dense(const kernel::Matmul& work, const Value* a, const Value* b) {
    if (++runs % kRunsRemembered == 0) forget_unused();
    ProductShape shape = {work.m,           work.n,           work.k,
                          work.transpose_a, work.transpose_b, !work.bias.empty(),
                          work.accumulate,  work.relu,        sizeof(Value) == 2};
    for (int64_t row = 0; row < work.m; row += shape.m) {
      if (!work.transpose_a) shape.m = std::bit_floor<uint64_t>(work.m - row);
      Reused& kept = products.try_emplace(shape, engine, shape).first->second;
      kept.last_run = runs;
      kept.product.run(a + row * work.k, b, work.bias.data(), &work.out[row * work.n], allocator);
    }
  }

  // Returns false if a dense product that is `speedup` times as fast as fp32's would be faster.
  // Costs are in multiplications.
  bool run_sparse(const kernel::Matmul& work, double speedup) {
    constexpr int64_t kNarrowest = 64;  // over fewer columns, compressing is most of the work
    constexpr int64_t kCopy = 8;        // of one value, to pack or transpose it
    const int64_t m = work.m, n = work.n, k = work.k;
    const auto dense =
        static_cast<int64_t>(static_cast<double>(m * n * k) * own.break_even / speedup);
    if (std::min(n, k) < kNarrowest || kCopy * k * n >= dense || m * k > INT32_MAX) return false;
    const int64_t in_a = own.count_nonzeros(work.a);
    const int64_t by_a = in_a * n + kCopy * k * n;

    // In a weight's gradient either side may be a ReLU's.
    const bool plain = work.bias.empty() && !work.accumulate && !work.relu;
    if (work.transpose_a && !work.transpose_b && plain && m >= kNarrowest && n * k <= INT32_MAX) {
      const int64_t in_b = own.count_nonzeros(work.b);
      if (in_b * m + kCopy * (k + n) * m < std::min(by_a, dense)) {
        own.sparse_right_matmul(work, in_b, allocator);
        return true;
      }
    }
    if (by_a < dense) own.sparse_matmul(work, in_a, allocator);
    return by_a < dense;
  }
};

CpuMatmul::CpuMatmul(Allocator& allocator) : state_(std::make_unique<State>(allocator)) {}

CpuMatmul::~CpuMatmul() = default;

bool CpuMatmul::has_bf16() const { return state_->has_bf16; }

void CpuMatmul::run(const kernel::Matmul& work) {
  constexpr int64_t kThinnestDense = 96;
  const bool bf16 = work.precision == Precision::kBf16 && has_bf16() &&
                    std::min({work.m, work.n, work.k}) >= kernel::kThinnestBf16;
  if (state_->run_sparse(work, bf16 ? kernel::kBf16Speedup : 1)) return;
  // A product of few rows is bound by reading `b`, which oneDNN does better.
  const bool thin = std::min({work.transpose_a ? work.m : work.n, work.n, work.k}) < kThinnestDense;
  if (thin) return state_->own.thin_matmul(work, state_->allocator);
  if (!bf16) return state_->run_dense(work, work.a.data(), work.b.data());
  const Buffer a = state_->to_bf16(work.a);
  const Buffer b = state_->to_bf16(work.b);
  state_->run_dense(work, reinterpret_cast<const uint16_t*>(a.data()),
                    reinterpret_cast<const uint16_t*>(b.data()));
}

}  // namespace spate
