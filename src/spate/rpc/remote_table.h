// A table that is split by key over the servers. Each call waits for its answers.

#pragma once

#include <atomic>

#include "spate/comm/wire.h"
#include "spate/embedding/embeddings.h"
#include "spate/rpc/servers.h"

namespace spate {

// One thread at a time may push, and any may pull meanwhile. The servers and the sender must
// outlive it.
class RemoteTable final : public Embeddings {
 public:
  // Who counts the steps by which rows age. Workers that do not wait for each other cannot.
  enum class Steps { kCaller, kServers };

  RemoteTable(Servers& servers, Sender& sender, int64_t width, Steps steps, Wire wire = Wire::kFp32)
      : servers_(servers), sender_(sender), width_(width), steps_(steps), wire_(wire) {}

  int64_t width() const override { return width_; }
  bool has_other_writers() const override { return true; }

  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override;
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override;
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override;

  // Both ways, without headers.
  int64_t bytes_moved() const { return bytes_moved_; }

 private:
  void read(std::span<const uint64_t> keys, std::optional<std::span<const uint16_t>> spaces,
            std::span<float> rows);

  Servers& servers_;
  Sender& sender_;
  int64_t width_;
  Steps steps_;
  Wire wire_;
  std::atomic<int64_t> bytes_moved_ = 0;
};

}  // namespace spate
