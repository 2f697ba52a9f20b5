// Host tensors to and from NumPy's arrays.

#pragma once

#include <nanobind/ndarray.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "python/native/bindings.h"
#include "spate/tensor/tensor.h"

namespace spate::python {

using Array = nb::ndarray<nb::numpy>;
using Arrays = std::map<std::string, Array>;
// What Python passes in. It is converted if it has to be.
using Given = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
template <class T>
using Values = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const Values<T>& values) {
  return {values.data(), values.size()};
}

// The same memory, which the array keeps, and with it the `allocator` that lent it.
Array share_array(const Tensor& tensor, std::shared_ptr<const void> allocator);
// For a tensor whose allocator cannot be kept.
Array copy_array(const Tensor& tensor);
Tensor copy_tensor(const Given& array, Allocator& allocator);

// An array over memory that `owner` holds.
Array array_over(void* data, DType type, const Shape& shape, std::shared_ptr<const void> owner);

template <class T>
Array array_of(std::vector<T> values, const Shape& shape) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return array_over(owner->data(), dtype_of<T>(), shape, owner);
}

template <class T>
Array array_of(std::vector<T> values) {
  const Shape shape = {std::ssize(values)};
  return array_of(std::move(values), shape);
}

// [rows] of one target, and [rows, targets] of several.
inline Array array_of_scores(std::vector<float> scores, int64_t targets) {
  const int64_t rows = std::ssize(scores) / targets;
  return array_of(std::move(scores), targets == 1 ? Shape{rows} : Shape{rows, targets});
}

}  // namespace spate::python
