// What the inference server tells Prometheus.

#pragma once

#include <memory>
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
  // Has a finished request scored, and counts its rows. The columns' shares are of one request at a
  // time, so that none waits for another.
  void count_rows(const RequestRows& request, int64_t rows,
                  FunctionRef<void(ServedModel::Inspect)> score);

  // In Prometheus's format of text. `model` may be null.
  std::string text(const ServedModel* model) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate::serving
