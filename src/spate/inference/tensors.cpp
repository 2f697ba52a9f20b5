#include "spate/inference/tensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "spate/base/text.h"
#include "spate/inference/limits.h"
#include "spate/inference/refusal.h"
#include "spate/io/input/limits.h"

namespace spate::serving {
namespace {

// Like the machines that Spate runs on, the protocol is little-endian.
template <class T>
T take_value(std::string_view& raw, const TensorSpec& spec) {
  if (raw.size() < sizeof(T))
    throw InputError("the data of input {} ends within a value of {}.", quote(spec.name),
                     spec.datatype);
  T value;
  raw.copy(reinterpret_cast<char*>(&value), sizeof value);
  raw.remove_prefix(sizeof value);
  return value;
}

template <class Stored, class Shown = Stored>
void add_numbers(std::string_view raw, InputTensor& tensor, RequestRows& rows) {
  require_few_values(std::ssize(raw) / int64_t{sizeof(Stored)});
  while (!raw.empty()) tensor.add(static_cast<Shown>(take_value<Stored>(raw, tensor.spec)), rows);
}

// Its rows, and the values in each.
std::pair<int64_t, int64_t> extent_of(const InputTensor& input) {
  const std::vector<int64_t>& shape = input.spec.shape;
  const int64_t rows = shape.empty() ? 1 : shape[0];
  const int64_t items = shape.size() < 2 ? 1 : shape[1];
  if (shape.size() > 2 || !std::in_range<uint32_t>(rows) || !std::in_range<int32_t>(items) ||
      rows * items != std::ssize(input.values)) {
    throw InputError(
        "input {} has {} and the shape [{}]. Give it [rows], or [rows, items] for lists.",
        quote(input.spec.name), counted(std::ssize(input.values), "value"), fmt::join(shape, ", "));
  }
  return {rows, items};
}

}  // namespace

void require_few_inputs(int64_t count) {
  if (std::cmp_less_equal(count, input::kMaxColumns)) return;
  throw InputError("the request has more inputs than the limit of {}.",
                   format_count(input::kMaxColumns));
}

void require_few_values(int64_t count) {
  if (count <= kMaxRequestCells) return;
  throw Refusal(Status::kTooLarge, "the request has more values than the limit of {}.",
                format_count(kMaxRequestCells));
}

std::vector<TensorSpec> inputs_of(const ServedModel& model) {
  std::vector<TensorSpec> inputs;
  for (const std::string& name : model.columns()) {
    TensorSpec& input = inputs.emplace_back(name, "BYTES", std::vector<int64_t>{-1});
    const SchemaColumn* column = model.schema().find(name);
    if (column == nullptr) continue;
    if (!column->scales.empty()) input.datatype = "FP64";
    if (column->scales.size() > 1) {
      input.shape.push_back(std::ssize(column->scales));
    } else if (column->is_list() && !column->is_text()) {
      input.shape.push_back(-1);
    }
  }
  if (model.is_recommender()) inputs.push_back({std::string(kTopInput), "INT64", {1}});
  return inputs;
}

std::vector<TensorSpec> outputs_of(const ServedModel& model) {
  std::vector<TensorSpec> outputs = {{"score", "FP32", {-1}}};
  if (const int64_t targets = std::ssize(model.schema().targets); targets > 1)
    outputs.front().shape.push_back(targets);
  if (model.is_recommender()) outputs.push_back({"item", "BYTES", {-1}});
  return outputs;
}

void InputTensor::add_raw(std::string_view raw, RequestRows& rows) {
  using Add = void (*)(std::string_view, InputTensor&, RequestRows&);
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, Add>>({
      {"BOOL", add_numbers<uint8_t, bool>},
      {"INT8", add_numbers<int8_t>},
      {"INT16", add_numbers<int16_t>},
      {"INT32", add_numbers<int32_t>},
      {"INT64", add_numbers<int64_t>},
      {"UINT8", add_numbers<uint8_t>},
      {"UINT16", add_numbers<uint16_t>},
      {"UINT32", add_numbers<uint32_t>},
      {"UINT64", add_numbers<uint64_t>},
      {"FP32", add_numbers<float>},
      {"FP64", add_numbers<double>},
  });
  for (const auto& [datatype, add_all] : kTypes) {
    if (datatype == spec.datatype) return add_all(raw, *this, rows);
  }
  if (spec.datatype != "BYTES") {
    throw InputError("input {} is of type {}. Give it as BYTES, BOOL, an integer, FP32 or FP64.",
                     quote(spec.name), quote(spec.datatype));
  }
  while (!raw.empty()) {
    const auto bytes = take_value<uint32_t>(raw, spec);
    if (bytes > raw.size())
      throw InputError("the data of input {} ends within its value {}.", quote(spec.name),
                       values.size() + 1);
    values.push_back(raw.substr(0, bytes));
    raw.remove_prefix(bytes);
  }
}

std::string OutputTensor::raw() const {
  std::string bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float));
  for (const std::string& text : texts) {
    const auto size = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  return bytes;
}

int64_t gather_inputs(std::span<const InputTensor> inputs, RequestRows& rows) {
  const InputTensor* longest = nullptr;
  for (const InputTensor& input : inputs) {
    const std::optional<size_t> column = rows.find(input.spec.name);
    if (!column) continue;
    const auto [count, items] = extent_of(input);
    rows.require_room_for(count);
    if (count != 1 && longest != nullptr && count != extent_of(*longest).first) {
      throw InputError("input {} has {}, but input {} has {}. Give each as many, or one for all.",
                       quote(input.spec.name), counted(count, "row"), quote(longest->spec.name),
                       format_count(extent_of(*longest).first));
    }
    if (count != 1) longest = &input;
    if (rows.has(*column, count == 1 ? RequestRows::kShared : count - 1))
      throw InputError("the request has input {} twice. Give it once.", quote(input.spec.name));

    if (input.spec.shape.size() == 2) rows.expect_items(*column);
    const auto add = input.spec.datatype == "BYTES" ? &RequestRows::add : &RequestRows::add_number;
    for (int64_t at = 0; at < count; ++at) {
      const int64_t row = count == 1 ? RequestRows::kShared : at;
      // Empty strings pad the shorter lists.
      for (const std::string_view value : std::span(input.values).subspan(at * items, items)) {
        if (!value.empty() || input.spec.datatype != "BYTES") (rows.*add)(*column, row, value);
      }
      if (!rows.has(*column, row)) rows.add(*column, row, {});
    }
  }
  return longest != nullptr ? extent_of(*longest).first : 1;
}

std::vector<OutputTensor> choose_outputs(std::vector<OutputTensor> all,
                                         std::span<const std::string> names) {
  if (names.empty()) return all;
  std::vector<OutputTensor> chosen;
  for (const std::string& name : names) {
    const auto found =
        std::ranges::find(all, name, [](const OutputTensor& one) { return one.spec.name; });
    if (found == all.end())
      throw InputError("the model has no output {}, or it is named twice. Ask for \"score\".",
                       quote(name));
    chosen.push_back(std::move(*found));
    all.erase(found);
  }
  return chosen;
}

}  // namespace spate::serving
