// What the inference server tells Prometheus.

#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "spate/inference/refusal.h"
#include "spate/inference/request_rows.h"

namespace spate::serving {

enum class Endpoint { kScore, kRecommend, kInfer, kGrpcInfer, kOther };

// Thread-safe.
class ServerMetrics {
 public:
  ServerMetrics();
  ~ServerMetrics();

  void count_request(Endpoint endpoint, Status status, double seconds);
  void count_model(std::string_view outcome);
  void count_list(const Recommendations& list);

  // Counts rows as they are scored. Only one at a time measures the columns' shares, so that none
  // waits for another.
  class RowCounter {
   public:
    RowCounter(ServerMetrics& metrics, const ServedModel& model);
    void add_request(const RequestRows& finished);
    void operator()(const Batch& batch, std::span<const float> table_rows) const;

   private:
    ServerMetrics& metrics_;
    std::unique_lock<std::mutex> measuring_;
  };

  // In Prometheus's format of text. `model` may be null.
  std::string text(const ServedModel* model) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate::serving
