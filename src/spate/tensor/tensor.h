// Dense, ragged and sparse arrays in any place.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "spate/memory/allocator.h"

namespace spate {

enum class DType { kFloat32, kFloat64, kInt32, kInt64, kUint16, kUint32, kUint64 };

size_t size_of(DType type);
std::string_view format_as(DType type);

template <class T>
consteval DType dtype_of() {
  using Value = std::remove_const_t<T>;
  if (std::is_same_v<Value, float>) return DType::kFloat32;
  if (std::is_same_v<Value, double>) return DType::kFloat64;
  if (std::is_same_v<Value, int32_t>) return DType::kInt32;
  if (std::is_same_v<Value, int64_t>) return DType::kInt64;
  if (std::is_same_v<Value, uint16_t>) return DType::kUint16;
  if (std::is_same_v<Value, uint32_t>) return DType::kUint32;
  if (std::is_same_v<Value, uint64_t>) return DType::kUint64;
  throw "a tensor cannot hold this type";
}

class Shape {
 public:
  static constexpr size_t kMaxRank = 4;

  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const int64_t> extents);

  std::span<const int64_t> extents() const { return {extents_.data(), rank_}; }
  int64_t size() const { return rows() * columns(); }
  // As a matrix: the first extent, and the product of the others.
  int64_t rows() const { return extents_[0]; }
  int64_t columns() const { return extents_[1] * extents_[2] * extents_[3]; }
  Shape with_rows(int64_t rows) const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::array<int64_t, kMaxRank> extents_ = {1, 1, 1, 1};
  size_t rank_;
};

std::string format_as(const Shape& shape);

// A contiguous, row-major view that shares ownership of a buffer. Copies are shallow, as with a
// shared_ptr. A default tensor is absent: it is false, and reads as no values of any type.
class Tensor {
 public:
  Tensor() = default;
  // Uninitialised.
  Tensor(Allocator& allocator, Place place, DType type, Shape shape);

  // A host tensor with a copy of the values.
  template <std::ranges::contiguous_range Values>
  static Tensor of(Allocator& allocator, const Values& values) {
    using Value = std::ranges::range_value_t<Values>;
    Tensor tensor(allocator, Place::host(), dtype_of<Value>(), {std::ranges::ssize(values)});
    std::ranges::copy(values, tensor.host<Value>().begin());
    return tensor;
  }

  explicit operator bool() const { return buffer_ != nullptr; }
  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return shape_.size(); }
  int64_t rows() const { return shape_.rows(); }
  int64_t columns() const { return shape_.columns(); }
  Place place() const { return buffer_ ? buffer_->place() : Place::host(); }
  const std::shared_ptr<const Buffer>& buffer() const { return buffer_; }

  // The memory in the tensor's own place, for streams and kernels.
  std::span<std::byte> bytes() const;
  template <class T>
  std::span<T> values() const {
    check_type(dtype_of<T>());
    return {reinterpret_cast<T*>(bytes().data()), static_cast<size_t>(size())};
  }

  // The same, for the host to read or write. Throws if the tensor is on a device.
  template <class T>
  std::span<T> host() const {
    check_host();
    return values<T>();
  }

  // Views of the same buffer.
  Tensor slice(int64_t first_row, int64_t end_row) const;
  Tensor reshape(Shape shape) const;

 private:
  void check_type(DType wanted) const;
  void check_host() const;

  std::shared_ptr<const Buffer> buffer_;
  size_t offset_ = 0;
  DType type_ = DType::kFloat32;
  Shape shape_ = {0};
};

// Lists of different lengths, end to end. List i is values[offsets[i] : offsets[i + 1]]. Without
// offsets, every list has one value.
struct Ragged {
  Tensor values;
  Tensor offsets;  // int32, from 0

  int64_t lists() const { return offsets ? offsets.size() - 1 : values.rows(); }
};

// A sparse matrix by rows: list i of `index` holds the columns of row i's entries.
struct Links {
  Ragged index;    // int32
  Tensor weights;  // float32, one for each entry; absent if all are 1
};

// The items of one list in each row of a batch, as the two sparse matrices that tie them to the
// batch's keys and rows, and the transposes of those.
struct Items {
  Links keys;    // for each item, its key
  Links of_key;  // only for training
  Links rows;    // for each item, its row, with its weight in the list's pooling
  Links of_row;
};

// What more is known of cells whose keys are listed field by field, each key in one field only.
struct ByField {
  Tensor starts;  // int32 [fields + 1]: of each field's keys
  Links of_row;   // for each row, the keys of all its cells
  Links rows;     // the transpose; only for training
};

// A run of a recommender's rows that a step can take by itself: events, and then items. In training
// the items are those events' negatives.
struct EventBlock {
  int64_t events = 0;
  int64_t items = 0;
  int64_t groups = 0;  // of its events
};

// Some rows of a table.
struct SparseRows {
  Tensor keys;    // uint64 [n]
  Tensor values;  // [n, width]
};

// The form in which every stateful part saves and restores itself.
using NamedTensors = std::map<std::string, Tensor, std::less<>>;

// Saved tensors are alike on every rank, unless their names start with this. Those come back only
// to the same rank of as many.
inline constexpr std::string_view kOwnPrefix = "own/";

// One of the tensors that a part saved. They may come from a damaged file, so this throws an
// InputError unless it is there, with that type and, if one is given, that shape.
const Tensor& saved_tensor(const NamedTensors& saved, std::string_view name, DType type,
                           const std::optional<Shape>& shape = std::nullopt);

}  // namespace spate
