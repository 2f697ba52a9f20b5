#include "spate/objectives/auc.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <numeric>
#include <utility>

#include "spate/base/random.h"

namespace spate {

void Auc::add(float score, bool positive, double weight) {
  add({std::bit_cast<uint32_t>(score), positive ? weight : 0, positive ? 0 : weight});
}

void Auc::add(const Bin& bin) {
  constexpr size_t kMostPending = 1 << 15;
  pending_.push_back(bin);
  if (pending_.size() == kMostPending) count_pending();
}

void Auc::count_pending() {
  constexpr size_t kFewestSlots = 16;
  constexpr size_t kAhead = 24;
  for (size_t i = 0; i < pending_.size(); ++i) {
    if (2 * bins_ >= slots_.size() && slots_.size() < 2 * kMostBins)
      rehash(std::max(2 * slots_.size(), kFewestSlots));
    if (i + kAhead < pending_.size()) {
      const Bin* const later = &slots_[home_of(masked(pending_[i + kAhead].score))];
      __builtin_prefetch(later);
      __builtin_prefetch(later + 1);
    }
    count(pending_[i]);
    while (bins_ > kMostBins) {
      mask_ <<= 1;
      rehash(slots_.size());
    }
  }
  pending_.clear();
}

size_t Auc::home_of(uint32_t score) const { return mix(score) & (slots_.size() - 1); }

void Auc::count(const Bin& bin) {
  const uint32_t score = masked(bin.score);
  const size_t last = slots_.size() - 1;
  size_t at = home_of(score);
  while (slots_[at].score != score && slots_[at].score != kNoScore) at = (at + 1) & last;
  Bin& own = slots_[at];
  if (std::exchange(own.score, score) == kNoScore) ++bins_;
  own.positives += bin.positives;
  own.negatives += bin.negatives;
}

void Auc::rehash(size_t slots) {
  bins_ = 0;
  for (const Bin& bin : std::exchange(slots_, std::vector<Bin>(slots))) {
    if (bin.score != kNoScore) count(bin);
  }
}

void Auc::merge(const Auc& other) {
  if (const uint32_t coarser = mask_ & other.mask_; coarser != mask_) {
    mask_ = coarser;
    rehash(slots_.size());
  }
  // In the order of its slots, its bins would crowd a smaller table.
  for (const Bin& bin : other.counted_bins()) add(bin);
  for (const Bin& bin : other.pending_) add(bin);
}

Auc Auc::compacted() const {
  Auc all = *this;
  all.count_pending();
  return all;
}

std::vector<Auc::Bin> Auc::sorted() const {
  return pending_.empty() ? counted_bins() : compacted().counted_bins();
}

// By score. It is a radix sort, from the lowest digit up.
std::vector<Auc::Bin> Auc::counted_bins() const {
  constexpr int kDigitBits = 11;
  constexpr size_t kDigits = size_t{1} << kDigitBits;
  std::vector<Bin> bins;
  bins.reserve(bins_);
  std::ranges::copy_if(slots_, std::back_inserter(bins),
                       [](const Bin& bin) { return bin.score != kNoScore; });
  if (bins.size() < kDigits) {
    std::ranges::sort(bins, {}, &Bin::score);
    return bins;
  }
  std::vector<Bin> spare(bins.size());
  for (int shift = 0; shift < 32; shift += kDigitBits, std::swap(bins, spare)) {
    const auto digit = [&](const Bin& bin) { return (bin.score >> shift) % kDigits; };
    std::array<size_t, kDigits> next = {};
    for (const Bin& bin : bins) ++next[digit(bin)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
    for (const Bin& bin : bins) spare[next[digit(bin)]++] = bin;
  }
  return bins;
}

std::optional<double> Auc::value() const { return area_of(sorted()); }

Auc::Curve Auc::curve(size_t most_bands) const {
  const std::vector<Bin> bins = sorted();
  return {area_of(bins), bands_of(bins, most_bands)};
}

std::optional<double> Auc::area_of(std::span<const Bin> bins) {
  double area = 0;
  double positives = 0;
  double negatives = 0;
  for (const Bin& bin : bins) {
    area += bin.positives * (negatives + bin.negatives / 2);
    positives += bin.positives;
    negatives += bin.negatives;
  }
  if (positives == 0 || negatives == 0) return std::nullopt;
  return area / (positives * negatives);
}

std::vector<ScoreBand> Auc::bands_of(std::span<const Bin> bins, size_t most) {
  double left = 0;
  for (const Bin& bin : bins) left += bin.positives + bin.negatives;
  std::vector<ScoreBand> bands;
  double room = 0;  // in the last band
  for (const Bin& bin : bins) {
    const double weight = bin.positives + bin.negatives;
    if (!(weight > 0)) continue;
    if (room <= 0 && bands.size() < most) {
      room = left / static_cast<double>(most - bands.size());
      bands.emplace_back();
    }
    ScoreBand& band = bands.back();
    band.positives += bin.positives;
    band.negatives += bin.negatives;
    band.score +=
        (std::bit_cast<float>(bin.score) - band.score) * weight / (band.positives + band.negatives);
    room -= weight;
    left -= weight;
  }
  return bands;
}

std::vector<double> Auc::save() const {
  if (!pending_.empty()) return compacted().save();
  std::vector<double> saved = {static_cast<double>(mask_)};
  for (const Bin& bin : sorted()) {
    saved.insert(saved.end(), {static_cast<double>(bin.score), bin.positives, bin.negatives});
  }
  return saved;
}

Auc Auc::restore(std::span<const double> saved) {
  const auto bits = [](double value) {
    return value >= 0 && value <= UINT32_MAX ? static_cast<uint32_t>(value) : 0;
  };
  Auc auc;
  if (!saved.empty()) auc.mask_ = bits(saved[0]);
  for (size_t i = 1; i + 3 <= saved.size(); i += 3) {
    auc.add({bits(saved[i]), saved[i + 1], saved[i + 2]});
  }
  return auc;
}

}  // namespace spate
