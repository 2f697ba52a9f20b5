#include "spate/comm/communicator.h"

#include <algorithm>
#include <ranges>
#include <thread>

#include "spate/base/error.h"
#include "spate/base/text.h"

namespace spate {
namespace {

class Alone final : public Communicator {
 public:
  Part rank() const override { return {}; }

  CollectivePtr all_reduce(std::span<float> /*values*/) override {
    return std::make_unique<Done>();
  }
  CollectivePtr all_gather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    std::ranges::copy(mine, all.begin());
    return std::make_unique<Done>();
  }
  void broadcast(int /*from*/, std::span<std::byte> /*bytes*/) override {}
  void all_to_all(size_t /*record_size*/, Parcels<const std::byte> out,
                  Parcels<std::byte> in) override {
    std::ranges::copy(out.bytes, in.bytes.begin());
  }

  void wait_until(FunctionRef<bool()> done) override {
    while (!done()) std::this_thread::yield();
  }
  double seconds_waited() const override { return 0; }

 private:
  struct Done final : Collective {
    void wait() override {}
  };
};

std::vector<std::string> lines_of(Communicator& ranks, int rank, std::string text) {
  text.resize(ranks.gather(text.size())[rank]);
  ranks.broadcast(rank, std::as_writable_bytes(std::span(text)));
  std::vector<std::string> lines;
  for (const auto line : std::views::split(text, '\0')) lines.emplace_back(std::string_view(line));
  return lines;
}

}  // namespace

void Communicator::require_same(std::span<const std::string> lines, std::string_view remedy) {
  std::string text;
  for (const std::string& line : lines) text += line + '\0';
  const auto hashes = gather(std::ranges::fold_left(
      text, uint64_t{0}, [](uint64_t hash, unsigned char byte) { return hash_of(hash, byte); }));
  const auto odd = std::ranges::find_if(hashes, [&](uint64_t hash) { return hash != hashes[0]; });
  if (odd == hashes.end()) return;

  const auto other = static_cast<int>(odd - hashes.begin());
  const std::vector<std::string> first = lines_of(*this, 0, text);
  const std::vector<std::string> second = lines_of(*this, other, text);
  const auto shown = [](auto line, const auto& all) {
    return line == all.end() || line->empty() ? "nothing more" : printable(*line);
  };
  const auto [ours, theirs] = std::ranges::mismatch(first, second);
  throw InputError("the ranks disagree: rank 0 has {}, but rank {} has {}. {}", shown(ours, first),
                   other, shown(theirs, second), remedy);
}

Communicator& alone() {
  static Alone instance;
  return instance;
}

}  // namespace spate
