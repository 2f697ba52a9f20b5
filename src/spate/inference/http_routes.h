// The paths of the inference server: Spate's own, and those of the Open Inference Protocol.

#pragma once

#include "spate/inference/http_server.h"
#include "spate/inference/service.h"

namespace spate::serving {

class HttpRoutes final : public HttpHandler {
 public:
  // The service must outlive it.
  explicit HttpRoutes(InferenceService& service) : service_(service) {}

  void admit(const HttpRequest& head) override;
  bool takes_long(const HttpRequest& request) override;
  std::vector<HttpResponse> answer(std::span<const HttpRequest> requests) override;
  HttpResponse refuse(const HttpRequest& request, const std::exception& error) override;

 private:
  HttpResponse answer_alone(const HttpRequest& request);
  void score_together(std::span<const HttpRequest> requests,
                      std::span<std::optional<HttpResponse>> responses);

  InferenceService& service_;
};

}  // namespace spate::serving
