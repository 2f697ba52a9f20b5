#include "spate/objectives/auc.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace spate {

Auc Auc::compacted() const {
  Auc all = *this;
  all.compact();
  return all;
}

void Auc::add(float score, bool positive, double weight) {
  bins_.push_back({std::bit_cast<uint32_t>(score), positive ? weight : 0, positive ? 0 : weight});
  if (bins_.size() >= 2 * kMostBins) compact();
}

void Auc::merge(const Auc& other) {
  bins_.insert(bins_.end(), other.bins_.begin(), other.bins_.end());
  mask_ &= other.mask_;
  compact();
}

// A radix sort, from the lowest digit up.
void Auc::sort_by_score(std::span<Bin> bins) {
  constexpr int kDigitBits = 11;
  constexpr size_t kDigits = size_t{1} << kDigitBits;
  if (bins.size() < kDigits) {
    std::ranges::sort(bins, {}, &Bin::score);
    return;
  }
  std::vector<Bin> spare(bins.begin(), bins.end());
  std::span<Bin> from = spare;
  std::span<Bin> to = bins;  // as it is in the last of the three rounds
  for (int shift = 0; shift < 32; shift += kDigitBits, std::swap(from, to)) {
    const auto digit = [&](const Bin& bin) { return (bin.score >> shift) % kDigits; };
    std::array<size_t, kDigits> next = {};
    for (const Bin& bin : from) ++next[digit(bin)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
    for (const Bin& bin : from) to[next[digit(bin)]++] = bin;
  }
}

void Auc::compact() {
  const auto unsorted = bins_.begin() + static_cast<ptrdiff_t>(sorted_);
  sort_by_score({unsorted, bins_.end()});
  std::ranges::inplace_merge(bins_, unsorted, {}, &Bin::score);
  for (;; mask_ <<= 1) {
    size_t kept = 0;
    for (const Bin bin : bins_) {
      const uint32_t score = bin.score & mask_;
      if (kept == 0 || bins_[kept - 1].score != score) bins_[kept++] = {score, 0, 0};
      bins_[kept - 1].positives += bin.positives;
      bins_[kept - 1].negatives += bin.negatives;
    }
    bins_.resize(kept);
    if (kept <= kMostBins) break;
  }
  sorted_ = bins_.size();
}

std::optional<double> Auc::value() const {
  if (sorted_ < bins_.size()) return compacted().value();
  double area = 0;
  double positives = 0;
  double negatives = 0;
  for (const Bin& bin : bins_) {
    area += bin.positives * (negatives + bin.negatives / 2);
    positives += bin.positives;
    negatives += bin.negatives;
  }
  if (positives == 0 || negatives == 0) return std::nullopt;
  return area / (positives * negatives);
}

std::vector<ScoreBand> Auc::bands(size_t most) const {
  if (sorted_ < bins_.size()) return compacted().bands(most);
  double left = 0;
  for (const Bin& bin : bins_) left += bin.positives + bin.negatives;
  std::vector<ScoreBand> bands;
  double room = 0;  // in the last band
  for (const Bin& bin : bins_) {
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
  std::vector<double> saved = {static_cast<double>(mask_)};
  for (const Bin& bin : bins_) {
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
    auc.bins_.push_back({bits(saved[i]), saved[i + 1], saved[i + 2]});
  }
  return auc;
}

}  // namespace spate
