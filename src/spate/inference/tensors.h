// The tensors of the Open Inference Protocol, as HTTP and gRPC both carry them.
//
// An input is a column. Its first dimension is the rows, or 1 for a value that all share, and any
// second has the items of a list or a vector.

#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spate/inference/request_rows.h"

namespace spate::serving {

// The input of a recommender that says how long its list is.
inline constexpr std::string_view kTopInput = "top";

struct TensorSpec {
  std::string name;
  std::string datatype;
  std::vector<int64_t> shape;  // -1 for any length
};

std::vector<TensorSpec> inputs_of(const ServedModel& model);
std::vector<TensorSpec> outputs_of(const ServedModel& model);

// These refuse a request that is past a limit.
void require_few_inputs(int64_t count);
void require_few_values(int64_t count);

struct InputTensor {
  TensorSpec spec;
  std::vector<std::string_view> values;  // as text, row after row

  // Appends one, whose text `rows` then keeps.
  template <class Number>
  void add(Number number, RequestRows& rows) {
    fmt::memory_buffer text;
    if (!std::isnan(number)) fmt::format_to(fmt::appender(text), "{}", number);  // NaN is missing
    values.push_back(rows.store({text.data(), text.size()}));
  }
  // Appends those of the protocol's binary form. Strings go on pointing into `raw`.
  void add_raw(std::string_view raw, RequestRows& rows);
};

struct InferRequest {
  std::vector<InputTensor> inputs;
  std::vector<std::string> outputs;  // or none, for all
};

struct OutputTensor {
  TensorSpec spec;
  std::vector<float> numbers;  // or else
  std::vector<std::string> texts;

  std::string raw() const;
};

// Gives the inputs to `rows`, and returns how many rows they are. It throws InputError unless their
// shapes fit their values and each other.
int64_t gather_inputs(std::span<const InputTensor> inputs, RequestRows& rows);

// Those that are named, in that order, or all if none is.
std::vector<OutputTensor> choose_outputs(std::vector<OutputTensor> all,
                                         std::span<const std::string> names);

}  // namespace spate::serving
