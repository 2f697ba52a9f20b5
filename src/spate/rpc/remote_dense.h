// The dense tables on the servers, which hold them in turn: table t is on server t mod their
// number.

#pragma once

#include <atomic>

#include "spate/downpour/async_update.h"
#include "spate/rpc/servers.h"

namespace spate {

// The servers must outlive it.
class RemoteDenseSource final : public DenseSource {
 public:
  RemoteDenseSource(Servers& servers, const DenseCut& cut) : servers_(servers), cut_(cut) {}

  std::vector<Pulled> pull(std::span<const int> tables, std::span<float> all) override;
  std::string server_of(int table) const override;

  // Since the last call. Thread-safe.
  int64_t take_bytes_moved() { return bytes_moved_.exchange(0); }

 private:
  Servers& servers_;
  DenseCut cut_;
  std::atomic<int64_t> bytes_moved_ = 0;
};

// For one thread at a time. The servers and the sender must outlive it.
class RemoteDenseSink final : public DenseSink {
 public:
  RemoteDenseSink(Servers& servers, Sender& sender, const DenseCut& cut)
      : servers_(servers), sender_(sender), cut_(cut) {}

  std::vector<int64_t> push(std::span<const float> all, float rate_scale) override;

 private:
  Servers& servers_;
  Sender& sender_;
  DenseCut cut_;
};

}  // namespace spate
