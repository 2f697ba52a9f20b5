// The XXH3 of a long text, with nearly all of the work done piece by piece, on any threads.
//
// XXH3 takes a text in blocks. For each it adds eight terms to its state, and then scrambles the
// state. The terms depend on the block alone, so only the scrambling has to be done in order.

#pragma once

#include <xxhash.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace spate::input {

class SplitHash {
 public:
  static constexpr size_t kBlockBytes = 1024;
  using Terms = std::array<uint64_t, 8>;

  // Of each whole block in a piece, which must start at one.
  static std::vector<Terms> terms_of(std::string_view piece) {
    std::vector<Terms> all(piece.size() / kBlockBytes);
    for (const auto* block = reinterpret_cast<const uint8_t*>(piece.data()); Terms& terms : all) {
      alignas(64) Terms sums = {};
      XXH3_accumulate(sums.data(), block, XXH3_kSecret, kBlockBytes / XXH_STRIPE_LEN);
      terms = sums;
      block += kBlockBytes;
    }
    return all;
  }

  SplitHash() { XXH3_64bits_reset(&state_); }

  void add(std::span<const Terms> blocks) {
    for (const Terms& terms : blocks) {
      for (size_t lane = 0; lane < terms.size(); ++lane) state_.acc[lane] += terms[lane];
      XXH3_scrambleAcc(state_.acc, XXH3_kSecret + state_.secretLimit);
      state_.totalLen += kBlockBytes;
    }
  }

  // XXH3 treats the end of a text apart, so the `rest` must be at least a block.
  uint64_t finish(std::string_view rest) {
    XXH3_64bits_update(&state_, rest.data(), rest.size());
    return XXH3_64bits_digest(&state_);
  }

 private:
  XXH3_state_t state_;
};

}  // namespace spate::input
