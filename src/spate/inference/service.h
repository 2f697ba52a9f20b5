// What the inference server does for a request, whichever protocol brought it.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "spate/base/object_pool.h"
#include "spate/inference/json_reader.h"
#include "spate/inference/metrics.h"
#include "spate/inference/tensors.h"
#include "spate/rpc/security.h"
#include "spate/serve/model_slot.h"

namespace spate::serving {

// What one request is read into.
struct Scratch {
  JsonReader json;
  RequestRows rows;
};

// Thread-safe. Its calls throw InputError, which may be a Refusal.
class InferenceService {
 public:
  InferenceService(const std::string& folder, Secrets secrets);

  ModelSlot& slot() { return slot_; }
  ServerMetrics& metrics() { return metrics_; }
  const Secrets& secrets() const { return secrets_; }
  // That of the model's folder.
  const std::string& name() const { return name_; }

  void authorize(std::string_view header) const;
  // A model's version is its digest, and "1" or none stands for whichever is served.
  void require_model(std::string_view name, std::string_view version) const;
  std::shared_ptr<const ServedModel> model() const;

  // Lends memory whose rows are started on the model of this moment. `bytes` is the request's size.
  void with_scratch(size_t bytes, FunctionRef<void(Scratch&)> answer);
  std::vector<float> score(RequestRows& request, int64_t rows);
  Recommendations recommend(RequestRows& request, const ListRequest& wanted);
  std::vector<OutputTensor> infer(RequestRows& request, const InferRequest& tensors);

 private:
  const std::string name_;
  const Secrets secrets_;
  ModelSlot slot_;
  ServerMetrics metrics_;
  ObjectPool<Scratch> scratch_;
};

}  // namespace spate::serving
