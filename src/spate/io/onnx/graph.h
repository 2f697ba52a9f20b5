// An ONNX graph as it is put together: nodes in ONNX's text syntax, and the tensors that they name.

#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "spate/base/function_ref.h"
#include "spate/tensor/tensor.h"

namespace spate::exporting {

using TakeBytes = FunctionRef<void(std::span<const std::byte>)>;

struct Initializer {
  std::string name;
  DType type;
  std::vector<int64_t> extents;
  // Hands over its bytes piece by piece, so that a table need not be in memory twice.
  std::function<void(TakeBytes)> read;
  std::optional<uint64_t> offset;  // in the file of external data, if it is there

  uint64_t bytes() const;
};

// Users' text goes only into the metadata, which is not parsed.
struct Graph {
  std::string signature;  // "(inputs) => (outputs)"
  std::string nodes;
  std::vector<Initializer> initializers;
  std::vector<std::pair<std::string, std::string>> metadata;

  template <class... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    nodes += fmt::format(text, std::forward<Args>(args)...) + '\n';
  }

  // Each of these returns the name of a new initializer, which starts with the hint.
  std::string streamed(std::string_view hint, DType type, std::vector<int64_t> extents,
                       std::function<void(TakeBytes)> read);
  template <class T>
  std::string tensor(std::string_view hint, std::vector<T> values, std::vector<int64_t> extents) {
    return streamed(
        hint, dtype_of<T>(), std::move(extents),
        [all = std::move(values)](TakeBytes take) { take(std::as_bytes(std::span(all))); });
  }
  template <class T>
  std::string list(std::string_view hint, std::vector<T> values) {
    const int64_t size = std::ssize(values);
    return tensor(hint, std::move(values), {size});
  }
  template <class T>
  std::string scalar(T value) {
    return tensor<T>("scalar", {value}, {});
  }
  // For a shape, or axes.
  std::string ints(std::vector<int64_t> values) { return list("ints", std::move(values)); }

  // The node that takes columns [first, end) of a matrix.
  std::string columns(std::string_view matrix, int64_t first, int64_t end);
};

// As an ONNX file. An initializer that has an offset is left in the file of that name, beside this
// one.
void serialize(const Graph& graph, const std::string& external_data, TakeBytes take);

}  // namespace spate::exporting
