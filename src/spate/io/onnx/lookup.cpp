#include "spate/io/onnx/lookup.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "spate/base/units.h"

namespace spate::exporting {
namespace {

// A step of a search costs four nodes. Keys are hashes, so their top bits say nearly where they
// are, and four or five steps finish the search in a table of any size.
struct Directory {
  explicit Directory(std::span<const int64_t> keys) {
    constexpr size_t kKeysPerSlot = 4;
    const size_t slots = std::max<size_t>(std::bit_ceil(keys.size() / kKeysPerSlot), 4);
    divisor = int64_t{1} << (64 - std::countr_zero(slots));
    middle = static_cast<int64_t>(slots / 2);

    std::vector<int64_t> counts(slots + 1);
    for (const int64_t key : keys) ++counts[key / divisor + middle];
    reach = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::ranges::max(counts) + 1));
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), int64_t{-1});
    before = std::move(counts);
  }

  // A key's slot is key / divisor + middle.
  int64_t divisor;
  int64_t middle;
  int64_t reach;                // a power of two, above any slot's count of keys
  std::vector<int64_t> before;  // for each slot, the place of the last key of those before it
};

}  // namespace

Lookup::Lookup(Graph& graph, Table& table) : graph_(graph), table_(table) {
  keys_.reserve(table.rows());
  table.for_each_key([&](uint64_t key) { keys_.push_back(static_cast<int64_t>(key)); });
  std::ranges::sort(keys_);
}

int64_t Lookup::place_of(uint64_t key) const {
  const auto found = std::ranges::equal_range(keys_, static_cast<int64_t>(key));
  return found.empty() ? std::ssize(keys_) : found.begin() - keys_.begin();
}

void Lookup::search(std::string_view keys, std::string_view places) {
  Directory directory(keys_);
  // No key is above the padding, so no step goes into it.
  const int64_t padding = directory.reach;
  if (sorted_.empty()) {
    directory_ = graph_.list("directory", std::move(directory.before));
    sorted_ = graph_.streamed("sorted_keys", DType::kInt64, {std::ssize(keys_) + padding},
                              [this, padding](TakeBytes take) {
                                take(std::as_bytes(std::span(keys_)));
                                const std::vector<int64_t> largest(
                                    padding, std::numeric_limits<int64_t>::max());
                                take(std::as_bytes(std::span(largest)));
                              });
  }

  // Each `below` is the place of a lesser key, and the key's own is within that many after it.
  graph_.add(R"({0}_signed_slot = Div({1}, {2})
                {0}_slot = Add({0}_signed_slot, {3})
                {0}_below{4} = GatherElements({5}, {0}_slot))",
             places, keys, graph_.scalar(directory.divisor), graph_.scalar(directory.middle),
             directory.reach, directory_);
  for (int64_t step = directory.reach / 2; step >= 1; step /= 2) {
    graph_.add(R"({0}_probe{1} = Add({0}_below{2}, {3})
                  {0}_probed{1} = GatherElements({4}, {0}_probe{1})
                  {0}_is_below{1} = Less({0}_probed{1}, {5})
                  {0}_below{1} = Where({0}_is_below{1}, {0}_probe{1}, {0}_below{2}))",
               places, step, 2 * step, graph_.scalar(step), sorted_, keys);
  }
  graph_.add(R"({0}_nearest = Add({0}_below1, {1})
                {0}_nearest_key = GatherElements({2}, {0}_nearest)
                {0}_is_known = Equal({0}_nearest_key, {3})
                {0} = Where({0}_is_known, {0}_nearest, {4}))",
             places, graph_.scalar<int64_t>(1), sorted_, keys,
             graph_.scalar<int64_t>(std::ssize(keys_)));
}

const std::string& Lookup::columns(int64_t first, int64_t width) {
  std::string& name = columns_[{first, width}];
  if (name.empty()) {
    name = graph_.streamed("table", DType::kFloat32, {std::ssize(keys_) + 1, width},
                           [=, this](TakeBytes take) { read_columns(first, width, take); });
  }
  return name;
}

void Lookup::read_columns(int64_t first, int64_t width, TakeBytes take) const {
  const std::span keys(reinterpret_cast<const uint64_t*>(keys_.data()), keys_.size());
  const size_t stride = table_.width();
  const size_t piece_rows = divide_up(kMiB, stride);
  std::vector<float> rows, piece;
  for (size_t start = 0; start < keys.size(); start += piece_rows) {
    const size_t count = std::min(piece_rows, keys.size() - start);
    rows.resize(count * stride);
    piece.resize(count * width);
    table_.look_up(keys.subspan(start, count), rows);
    for (size_t i = 0; i < count; ++i)
      std::copy_n(&rows[i * stride + first], width, &piece[i * width]);
    take(std::as_bytes(std::span(piece)));
  }
  piece.assign(width, 0);
  take(std::as_bytes(std::span(piece)));
}

}  // namespace spate::exporting
