#include "spate/io/input/read/prefetcher.h"

#include "spate/base/units.h"
#include "spate/io/input/files/download.h"

namespace spate::input {
namespace {

constexpr int64_t kPrefetchBytes = 32 * kMiB;

bool is_right_after(const Entry& entry, const Entry& before) {
  return entry.file == before.file &&
         entry.extent.offset == before.extent.offset + before.extent.bytes;
}

}  // namespace

Prefetcher::Prefetcher(std::span<const Entry> entries,
                       std::span<const std::shared_ptr<Source>> sources,
                       std::span<const Visit> visits)
    : sources_(sources) {
  for (const Visit& visit : visits) {
    if (visit.mine) order_.push_back(&entries[visit.chunk]);
  }
}

std::optional<Chunk> Prefetcher::next() {
  while (requested_ < order_.size() && (ahead_.empty() || bytes_ahead_ < kPrefetchBytes)) {
    Source& source = *sources_[order_[requested_]->file];
    const std::vector<Extent> extents = coalesce();
    for (Chunk& chunk : source.prefetch(extents)) ahead_.emplace_back(std::move(chunk));
    ahead_.resize(requested_ - given_);
    for (const Extent& extent : extents) bytes_ahead_ += extent.bytes;
  }
  bytes_ahead_ -= order_[given_++]->extent.bytes;
  std::optional<Chunk> chunk = std::move(ahead_.front());
  ahead_.pop_front();
  return chunk;
}

std::vector<Extent> Prefetcher::coalesce() {
  std::vector<Extent> extents = {order_[requested_++]->extent};
  while (requested_ < order_.size() &&
         is_right_after(*order_[requested_], *order_[requested_ - 1]) &&
         order_[requested_]->extent.offset - extents.front().offset < kDownloadBytes) {
    extents.push_back(order_[requested_++]->extent);
  }
  return extents;
}

}  // namespace spate::input
