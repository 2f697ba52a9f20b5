#include "spate/rpc/remote_table.h"

#include <ranges>

#include "spate/rpc/calls.h"

namespace spate {
namespace {

constexpr size_t kBytesOfAKey = sizeof(uint64_t) + sizeof(uint16_t);

template <class T>
void gather(std::span<const T> values, const rpc::Piece& piece, std::string* field) {
  std::ranges::transform(piece.positions, rpc::make_room<T>(field, piece.positions.size()).begin(),
                         [&](uint32_t at) { return values[at]; });
}

}  // namespace

void RemoteTable::pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
                       std::span<float> rows) {
  read(keys, spaces, rows);
}

void RemoteTable::look_up(std::span<const uint64_t> keys, std::span<float> rows) {
  read(keys, std::nullopt, rows);
}

// Without spaces, the rows are to score with.
void RemoteTable::read(std::span<const uint64_t> keys,
                       std::optional<std::span<const uint16_t>> spaces, std::span<float> rows) {
  const auto columns = static_cast<size_t>(width_);
  ensure(rows.size() == keys.size() * columns, "{} floats are not {} rows of {}", rows.size(),
         keys.size(), columns);
  const Wire wire = spaces ? wire_ : Wire::kFp32;
  const size_t row_bytes = packed::row_size(wire, columns);
  std::vector<rpc::Piece> pieces =
      rpc::cut_into_pieces(keys, servers_.count(), kBytesOfAKey + columns * sizeof(float),
                           servers_.options().piece_bytes);
  std::erase_if(pieces, [](const rpc::Piece& piece) { return piece.positions.empty(); });

  rpc::Round round(&rpc::Stub::AsyncPull);
  for (const rpc::Piece& piece : pieces) {
    v1::PullRequest& request = round.add(piece.server);
    gather(keys, piece, request.mutable_keys());
    if (spaces) gather(*spaces, piece, request.mutable_spaces());
    request.set_scoring(!spaces);
    request.set_pass(sender_.final ? 0 : sender_.pass);
    request.set_bf16(wire == Wire::kBf16);
  }
  servers_.calls().run(round);

  for (const auto& [piece, entry] : std::views::zip(pieces, round.entries)) {
    const auto bytes = std::as_bytes(std::span(entry.reply.rows()));
    if (bytes.size() != piece.positions.size() * row_bytes)
      servers_.calls().refuse_reply(piece.server);
    for (const std::byte* from = bytes.data(); const uint32_t at : piece.positions) {
      packed::take_row<false>(from, wire, rows.subspan(at * columns, columns));
      from += row_bytes;
    }
  }
  bytes_moved_ += static_cast<int64_t>(keys.size() * (kBytesOfAKey + row_bytes));
}

// A server with no keys gets a push too, since its rows age by the step.
Changed RemoteTable::push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) {
  const auto columns = static_cast<size_t>(width_);
  ensure(gradients.size() == seen.keys.size() * columns, "{} floats are not {} rows of {}",
         gradients.size(), seen.keys.size(), columns);
  const size_t row_bytes = packed::row_size(wire_, columns);
  const size_t key_bytes = kBytesOfAKey + 2 * sizeof(float) + row_bytes;

  rpc::Round round(&rpc::Stub::AsyncPush);
  const std::vector<rpc::Piece> pieces =
      rpc::cut_into_pieces(seen.keys, servers_.count(), key_bytes, servers_.options().piece_bytes);
  std::vector<int64_t> pieces_left(servers_.count());
  for (const rpc::Piece& piece : pieces) ++pieces_left[piece.server];
  for (const rpc::Piece& piece : pieces) {
    v1::PushRequest& request = round.add(piece.server);
    *request.mutable_stamp() = rpc::next_stamp(sender_, piece.server);
    if (steps_ == Steps::kCaller) request.set_step(step);
    request.set_ends_step(--pieces_left[piece.server] == 0);
    request.set_rate_scale(seen.rate_scale);
    request.set_bf16(wire_ == Wire::kBf16);
    gather(seen.keys, piece, request.mutable_keys());
    gather(seen.spaces, piece, request.mutable_spaces());
    gather(seen.shows, piece, request.mutable_shows());
    gather(seen.clicks, piece, request.mutable_clicks());
    const size_t bytes = piece.positions.size() * row_bytes;
    for (std::byte* to = rpc::make_room<std::byte>(request.mutable_gradients(), bytes).data();
         const uint32_t at : piece.positions) {
      packed::put_row(to, wire_, gradients.subspan(at * columns, columns));
      to += row_bytes;
    }
  }
  servers_.calls().run(round);
  bytes_moved_ += static_cast<int64_t>(seen.keys.size() * key_bytes);
  const auto evicted = [](const auto& entry) { return entry.reply.evicted(); };
  return std::ranges::any_of(round.entries, evicted) ? Changed::kOtherRowsToo
                                                     : Changed::kPushedRows;
}

}  // namespace spate
