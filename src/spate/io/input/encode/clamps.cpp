#include "spate/io/input/encode/clamps.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spate/io/input/infer/moments.h"

namespace spate::input {
namespace {

constexpr double kClampMargin = 10;

// Of the good rows: each one's `first` value, where a row has `stride` of them.
std::vector<double> values_in(std::span<const Block> sample, std::vector<float> Block::* values,
                              size_t first, size_t stride) {
  std::vector<double> found;
  for (const Block& block : sample) {
    for (int32_t row = 0; row * stride < (block.*values).size(); ++row) {
      if (!block.is_bad(row)) found.push_back((block.*values)[row * stride + first]);
    }
  }
  return found;
}

std::string clamp_notice(std::string_view what) {
  return fmt::format(
      "some {} are far beyond the rest, so they are clamped in training. Check them for errors",
      what);
}

}  // namespace

Clamps::Clamps(std::span<const Block> sample, std::span<const Target> targets, Notify notify)
    : weights_{0, INFINITY, clamp_notice("weights")}, notify_(std::move(notify)) {
  const double heaviest = find_inliers(values_in(sample, &Block::weights, 0, 1)).high;
  if (heaviest > 0) weights_.high = static_cast<float>(kClampMargin * heaviest);

  for (size_t i = 0; i < targets.size(); ++i) {
    Limits& limits = targets_.emplace_back(
        -INFINITY, INFINITY, clamp_notice("targets in column " + quote(targets[i].name)));
    if (!targets[i].is_regression()) continue;
    const std::vector<double> labels = values_in(sample, &Block::labels, i, targets.size());
    const auto [low, median, high] = find_inliers(labels);
    if (low == high) continue;
    // A few purchases among zeros say little of how large one may be, so they get a wider margin.
    constexpr double kEnoughUnusual = 30;
    const auto unusual =
        static_cast<double>(std::ssize(labels) - std::ranges::count(labels, median));
    const double reach = kClampMargin * std::max(1.0, kEnoughUnusual / unusual) *
                         std::max(high - median, median - low);
    limits.low = static_cast<float>(median - reach);
    limits.high = static_cast<float>(median + reach);
  }
}

void Clamps::clamp(const Limits& limits, const Block& block, int32_t row, float& value) const {
  if ((value >= limits.low && value <= limits.high) || block.is_bad(row)) return;
  value = std::clamp(value, limits.low, limits.high);
  notify_(limits.notice);
}

void Clamps::apply(Block& block) const {
  for (int32_t row = 0; row < std::ssize(block.rows); ++row) {
    if (!block.weights.empty()) clamp(weights_, block, row, block.weights[row]);
    for (size_t i = 0; i < targets_.size(); ++i)
      clamp(targets_[i], block, row, block.labels[row * targets_.size() + i]);
  }
}

}  // namespace spate::input
