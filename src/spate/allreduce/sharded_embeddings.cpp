#include "spate/allreduce/sharded_embeddings.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "spate/base/error.h"

namespace spate {
namespace {

using namespace packed;

constexpr size_t kKeySize = sizeof(uint64_t) + sizeof(uint16_t);

size_t total(std::span<const int64_t> counts) {
  return std::reduce(counts.begin(), counts.end(), int64_t{0});
}

// A vector that shrank and grew again would be zeroed each time.
template <class T>
std::span<T> room(std::vector<T>& memory, size_t size) {
  if (memory.size() < size) memory.resize(size);
  return std::span(memory).first(size);
}

}  // namespace

// A counting sort by holder. Then the ranks tell each other how many keys to expect.
void ShardedEmbeddings::route(std::span<const uint64_t> keys) {
  const int count = ranks_.rank().count;
  to_each_.assign(count, 0);
  places_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) ++to_each_[places_[i] = Part::holder_of(keys[i], count)];
  std::vector<int64_t> next(count);
  std::exclusive_scan(to_each_.begin(), to_each_.end(), next.begin(), int64_t{0});
  for (uint32_t& place : places_) place = static_cast<uint32_t>(next[place]++);

  from_each_.resize(count);
  const std::vector<int64_t> one_each(count, 1);
  ranks_.all_to_all(sizeof(int64_t), {std::as_bytes(std::span(to_each_)), one_each},
                    {std::as_writable_bytes(std::span(from_each_)), one_each});
}

std::byte* ShardedEmbeddings::outgoing(size_t record_size, size_t records) {
  return room(out_, record_size * records).data();
}

void ShardedEmbeddings::swap(size_t record_size, std::span<const int64_t> out,
                             std::span<const int64_t> in) {
  ranks_.all_to_all(record_size, {room(out_, record_size * total(out)), out},
                    {room(in_, record_size * total(in)), in});
  bytes_sent_ += static_cast<int64_t>(record_size * (total(out) - out[ranks_.rank().index]));
}

// Leaves what the ranks ask of this one in keys_ and spaces_.
void ShardedEmbeddings::ask(std::span<const uint64_t> keys, std::span<const uint16_t> spaces) {
  route(keys);
  std::byte* const records = outgoing(kKeySize, keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    std::byte* at = records + places_[i] * kKeySize;
    put(at, keys[i]);
    put(at, spaces.empty() ? uint16_t{0} : spaces[i]);
  }
  swap(kKeySize, to_each_, from_each_);

  keys_.resize(total(from_each_));
  spaces_.resize(keys_.size());
  const std::byte* at = in_.data();
  for (size_t i = 0; i < keys_.size(); ++i) {
    keys_[i] = take<uint64_t>(at);
    spaces_[i] = take<uint16_t>(at);
  }
}

// Sends back the rows in values_, and puts the other ranks' answers in `rows`.
void ShardedEmbeddings::answer(Wire wire, std::span<float> rows) {
  const size_t columns = width();
  ensure(rows.size() == places_.size() * columns, "{} floats are not {} rows of {}", rows.size(),
         places_.size(), columns);
  const size_t size = row_size(wire, columns);
  if (!keys_.empty()) {
    put_row(outgoing(size, keys_.size()), wire, room(values_, keys_.size() * columns));
  }
  swap(size, from_each_, to_each_);
  for (size_t i = 0; i < places_.size(); ++i) {
    take_row<false>(&in_[places_[i] * size], wire, rows.subspan(i * columns, columns));
  }
}

void ShardedEmbeddings::pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
                             std::span<float> rows) {
  ask(keys, spaces);
  shard_.pull(keys_, spaces_, room(values_, keys_.size() * width()));
  answer(wire_, rows);
}

void ShardedEmbeddings::look_up(std::span<const uint64_t> keys, std::span<float> rows) {
  ask(keys, {});
  shard_.look_up(keys_, room(values_, keys_.size() * width()));
  answer(Wire::kFp32, rows);
}

Changed ShardedEmbeddings::push(const KeyCounts& seen, std::span<const float> gradients,
                                int64_t step) {
  const size_t columns = width();
  const size_t size = kKeySize + 2 * sizeof(float) + row_size(wire_, columns);
  route(seen.keys);
  std::byte* const records = outgoing(size, seen.keys.size());
  for (size_t i = 0; i < seen.keys.size(); ++i) {
    std::byte* at = records + places_[i] * size;
    put(at, seen.keys[i]);
    put(at, seen.spaces[i]);
    put(at, seen.shows[i]);
    put(at, seen.clicks[i]);
    put_row(at, wire_, gradients.subspan(i * columns, columns));
  }
  swap(size, to_each_, from_each_);

  keys_.resize(total(from_each_));
  for (size_t i = 0; i < keys_.size(); ++i) std::memcpy(&keys_[i], &in_[i * size], sizeof keys_[i]);
  const std::span<const uint64_t> keys = deduplicator_.run(keys_, room(positions_, keys_.size()));
  spaces_.resize(keys.size());
  shows_.assign(keys.size(), 0);
  clicks_.assign(keys.size(), 0);
  const std::span<float> sums = room(values_, keys.size() * columns);
  std::ranges::fill(sums, 0.0F);
  for (size_t i = 0; i < keys_.size(); ++i) {
    const std::byte* at = &in_[i * size + sizeof(uint64_t)];
    const size_t key = positions_[i];
    spaces_[key] = take<uint16_t>(at);
    shows_[key] += take<float>(at);
    clicks_[key] += take<float>(at);
    take_row<true>(at, wire_, sums.subspan(key * columns, columns));
  }
  return shard_.push({.keys = keys,
                      .spaces = spaces_,
                      .shows = shows_,
                      .clicks = clicks_,
                      .rate_scale = seen.rate_scale},
                     sums, step);
}

}  // namespace spate
