#include "python/native/arrays.h"

#include <algorithm>
#include <array>

#include "python/native/fork.h"
#include "spate/base/error.h"

namespace spate::python {
namespace {

using TypePair = std::pair<DType, nb::dlpack::dtype>;

template <class... T>
constexpr std::array kPairsOf = {TypePair{dtype_of<T>(), nb::dtype<T>()}...};
constexpr auto kTypes = kPairsOf<float, double, int32_t, int64_t, uint16_t, uint32_t, uint64_t>;

}  // namespace

Array array_over(void* data, DType type, const Shape& shape, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule capsule(new Owner(std::move(owner)),
                            [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> extents(shape.extents().begin(), shape.extents().end());
  return {data,    extents.size(), extents.data(),
          capsule, nullptr,        std::ranges::find(kTypes, type, &TypePair::first)->second};
}

Array share_array(const Tensor& tensor, std::shared_ptr<const void> allocator) {
  struct Loan {
    std::shared_ptr<const void> allocator;
    Tensor tensor;  // goes first
  };
  return array_over(tensor.bytes().data(), tensor.type(), tensor.shape(),
                    ProcessOwned<Loan>(new Loan(std::move(allocator), tensor)));
}

Array copy_array(const Tensor& tensor) {
  const auto copy =
      std::make_shared<std::vector<std::byte>>(tensor.bytes().begin(), tensor.bytes().end());
  return array_over(copy->data(), tensor.type(), tensor.shape(), copy);
}

Tensor copy_tensor(const Given& array, Allocator& allocator) {
  const auto* type = std::ranges::find(kTypes, array.dtype(), &TypePair::second);
  if (type == kTypes.end() || array.ndim() < 1 || array.ndim() > Shape::kMaxRank)
    throw InputError("a tensor has a type or a shape that Spate never gives one.");
  Tensor tensor(allocator, Place::host(), type->first,
                Shape(std::span(array.shape_ptr(), array.ndim())));
  std::copy_n(static_cast<const std::byte*>(array.data()), array.nbytes(), tensor.bytes().begin());
  return tensor;
}

}  // namespace spate::python
