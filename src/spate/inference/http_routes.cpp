#include "spate/inference/http_routes.h"

#include <arrow/util/uri.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <ranges>

#include "spate/base/text.h"

namespace spate::serving {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kDigestHeader = "Spate-Digest";

// A message may quote bytes that are not UTF-8.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const TensorSpec& spec) {
  return {{"name", spec.name}, {"datatype", spec.datatype}, {"shape", spec.shape}};
}

Json json_of(const std::vector<TensorSpec>& specs) {
  Json all = Json::array();
  for (const TensorSpec& spec : specs) all.push_back(json_of(spec));
  return all;
}

HttpResponse from_model(const ServedModel& model, std::string body) {
  return {.body = std::move(body), .headers = {{kDigestHeader, model.digest()}}};
}

// A path under /v2/models, with its name and version taken out.
struct Path {
  explicit Path(std::string_view text) : route(text) {
    constexpr std::string_view kModels = "/v2/models/";
    constexpr std::string_view kVersions = "/versions/";
    if (!text.starts_with(kModels)) return;
    const auto take_after = [&](std::string_view prefix) {
      const std::string_view segment =
          text.substr(prefix.size(), text.find('/', prefix.size()) - prefix.size());
      text.remove_prefix(prefix.size() + segment.size());
      return arrow::util::UriUnescape(segment);
    };
    model = take_after(kModels);
    if (text.starts_with(kVersions)) version = take_after(kVersions);
    route = fmt::format("{}*{}", kModels, text);
  }

  std::string route;
  std::optional<std::string> model;
  std::string version;
};

HttpResponse response_of(const ServedModel& model, std::span<const float> scores) {
  const std::vector<Target>& targets = model.schema().targets;
  if (targets.size() == 1)
    return from_model(model, fmt::format("{{\"scores\":[{}]}}\n", fmt::join(scores, ",")));
  const auto names =
      targets | std::views::transform(&Target::name) | std::ranges::to<std::vector>();
  return from_model(model, fmt::format("{{\"scores\":{},\"targets\":{}}}\n",
                                       scores | std::views::chunk(targets.size()), text_of(names)));
}

HttpResponse post_score(InferenceService& service, const HttpRequest& request) {
  HttpResponse response;
  service.with_scratch(request.body.size(), [&](Scratch& scratch) {
    const int64_t rows = scratch.json.read_rows(request.body, scratch.rows);
    response = response_of(scratch.rows.model(), service.score(scratch.rows, rows));
  });
  return response;
}

HttpResponse post_recommend(InferenceService& service, const HttpRequest& request) {
  HttpResponse response;
  service.with_scratch(request.body.size(), [&](Scratch& scratch) {
    const ServedModel& model = scratch.rows.model();
    const Recommendations list =
        service.recommend(scratch.rows, scratch.json.read_history(request.body, scratch.rows));
    response = from_model(model, fmt::format("{{\"items\":{},\"scores\":[{}]}}\n",
                                             text_of(list.items), fmt::join(list.scores, ",")));
  });
  return response;
}

// The protocol's extension for binary data puts the tensors' bytes after the JSON.
size_t json_bytes_of(const HttpRequest& request) {
  const std::string_view text = request.json_bytes;
  size_t bytes = request.body.size();
  if (std::from_chars(text.begin(), text.end(), bytes).ptr == text.end() &&
      bytes <= request.body.size())
    return bytes;
  throw InputError("Inference-Header-Content-Length is {}, but the body has {}.", quote(text),
                   counted(std::ssize(request.body), "byte"));
}

HttpResponse post_infer(InferenceService& service, const HttpRequest& request) {
  HttpResponse response;
  service.with_scratch(request.body.size(), [&](Scratch& scratch) {
    const size_t bytes = json_bytes_of(request);
    HttpInferRequest tensors = scratch.json.read_tensors(request.body.substr(0, bytes),
                                                         request.body.substr(bytes), scratch.rows);
    const ServedModel& model = scratch.rows.model();
    Json answer = {{"model_name", service.name()}, {"model_version", model.digest()}};
    if (tensors.id) answer["id"] = *tensors.id;
    std::optional<std::string> binary;
    for (const OutputTensor& output : service.infer(scratch.rows, tensors)) {
      Json& listed = answer["outputs"].emplace_back(json_of(output.spec));
      if (tensors.binary_output.try_emplace(output.spec.name, tensors.binary_outputs)
              .first->second) {
        const std::string raw = output.raw();
        listed["parameters"] = {{"binary_data_size", raw.size()}};
        binary = binary.value_or("") + raw;
      } else {
        listed["data"] = output.texts.empty() ? Json(output.numbers) : Json(output.texts);
      }
    }
    response = from_model(model, text_of(answer));
    if (!binary) return;
    response.content_type = "application/octet-stream";
    response.headers.emplace_back("Inference-Header-Content-Length",
                                  std::to_string(response.body.size()));
    response.body += *binary;
  });
  return response;
}

HttpResponse get_live(InferenceService& /*service*/, const HttpRequest& /*request*/) {
  return {.body = "{\"live\":true}\n"};
}

HttpResponse get_ready(InferenceService& service, const HttpRequest& /*request*/) {
  return from_model(*service.model(), "{\"ready\":true}\n");
}

HttpResponse get_model_ready(InferenceService& service, const HttpRequest& /*request*/) {
  return from_model(*service.model(), text_of({{"name", service.name()}, {"ready", true}}));
}

HttpResponse get_server(InferenceService& /*service*/, const HttpRequest& /*request*/) {
  return {
      .body = text_of(
          {{"name", "spate"}, {"version", SPATE_VERSION}, {"extensions", {"binary_tensor_data"}}})};
}

HttpResponse get_model(InferenceService& service, const HttpRequest& /*request*/) {
  const auto model = service.model();
  return from_model(*model, text_of({{"name", service.name()},
                                     {"versions", {model->digest()}},
                                     {"platform", "spate"},
                                     {"inputs", json_of(inputs_of(*model))},
                                     {"outputs", json_of(outputs_of(*model))}}));
}

HttpResponse get_metrics(InferenceService& service, const HttpRequest& /*request*/) {
  return {.body = service.metrics().text(service.slot().current().get()),
          .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

struct Route {
  std::string_view path;
  HttpResponse (*answer)(InferenceService&, const HttpRequest&);
  Endpoint endpoint = Endpoint::kOther;
  bool is_probe = false;  // it needs no token, since an orchestrator has none

  bool is_post() const { return endpoint != Endpoint::kOther; }
};

constexpr auto kRoutes = std::to_array<Route>({
    {"/score", post_score, Endpoint::kScore},
    {"/recommend", post_recommend, Endpoint::kRecommend},
    {"/v2/models/*/infer", post_infer, Endpoint::kInfer},
    {"/metrics", get_metrics},
    {"/v2", get_server},
    {"/v2/models/*", get_model},
    {"/v2/models/*/ready", get_model_ready},
    {.path = "/v2/health/live", .answer = get_live, .is_probe = true},
    {.path = "/v2/health/ready", .answer = get_ready, .is_probe = true},
    {.path = "/health", .answer = get_live, .is_probe = true},
    {.path = "/ready", .answer = get_ready, .is_probe = true},
});

const Route* route_of(const Path& path) {
  const auto* found = std::ranges::find(kRoutes, path.route, &Route::path);
  return found != kRoutes.end() ? found : nullptr;
}

}  // namespace

void HttpRoutes::admit(const HttpRequest& head) {
  const Route* route = route_of(Path(head.path));
  if (route == nullptr || !route->is_probe) service_.authorize(head.authorization);
  if (!head.content_encoding.empty() && head.content_encoding != "identity")
    throw Refusal(Status::kUnsupportedEncoding, "the request is compressed. Send it as it is.");
}

// Handing a request to another thread takes about as long as scoring a row. A list searches every
// item, and a shared value may be read for every row, however short the request.
bool HttpRoutes::takes_long(const HttpRequest& request) {
  if (request.method != "POST") return false;
  const auto model = service_.slot().current();
  const std::string_view body = request.body;
  if (body.size() > (request.path == "/score" ? 16 : 4) * kKiB ||
      (model && model->is_recommender()))
    return true;
  return body.size() * static_cast<size_t>(std::ranges::count(body, '{')) > 128 * kKiB;
}

std::vector<HttpResponse> HttpRoutes::answer(std::span<const HttpRequest> requests) {
  std::vector<std::optional<HttpResponse>> found(requests.size());
  for (size_t first = 0; first + 1 < requests.size(); first += ServedModel::kMostTogether) {
    const size_t count = std::min(ServedModel::kMostTogether, requests.size() - first);
    score_together(requests.subspan(first, count), std::span(found).subspan(first, count));
  }
  std::vector<HttpResponse> responses;
  responses.reserve(requests.size());
  for (auto&& [request, response] : std::views::zip(requests, found))
    responses.push_back(response ? *std::move(response) : answer_alone(request));
  return responses;
}

// Answers those that are for /score, and takes the ones of a single row through the network in one
// pass. After any fault it leaves the rest to be answered alone, so that each gets only its own.
void HttpRoutes::score_together(std::span<const HttpRequest> requests,
                                std::span<std::optional<HttpResponse>> responses) {
  const auto score = [&](Scratch& scratch) {
    const ServedModel& model = scratch.rows.model();
    ServerMetrics::RowCounter counter(service_.metrics(), model);
    const auto respond = [&](size_t to, std::span<const float> scores) {
      responses[to] = response_of(model, scores);
      service_.metrics().count_request(Endpoint::kScore, Status::kOk,
                                       seconds_since(requests[to].arrived));
    };
    std::vector<input::Block> singles;
    std::vector<size_t> askers;
    for (size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].path != "/score" || requests[i].method != "POST") continue;
      scratch.rows.start(model);
      const int64_t rows = scratch.json.read_rows(requests[i].body, scratch.rows);
      input::Block block = model.encode(scratch.rows.finish(rows));
      counter.add_request(scratch.rows);
      if (rows == 1) {
        singles.push_back(std::move(block));
        askers.push_back(i);
      } else {
        respond(i, model.score(block, counter));
      }
    }
    if (singles.empty()) return;
    const std::vector<float> scores = model.score_together(singles, counter);
    for (const auto& [asker, own] :
         std::views::zip(askers, scores | std::views::chunk(model.schema().targets.size())))
      respond(asker, own);
  };
  try {
    service_.with_scratch(/*bytes=*/0, score);
  } catch (const std::exception&) {
    return;
  }
}

HttpResponse HttpRoutes::answer_alone(const HttpRequest& request) {
  try {
    const Path path(request.path);
    const Route* route = route_of(path);
    if (route == nullptr) {
      throw Refusal(Status::kNotFound,
                    "there is no {}. POST to /score or /recommend, or GET /v2/models/{} for the "
                    "model's columns.",
                    quote(request.path), service_.name());
    }
    if (route->is_post() ? request.method != "POST"
                         : request.method != "GET" && request.method != "HEAD")
      throw Refusal(Status::kMethodNotAllowed, "{} takes {}.", quote(request.path),
                    route->is_post() ? "POST" : "GET");
    if (path.model) service_.require_model(*path.model, path.version);
    HttpResponse response = route->answer(service_, request);
    service_.metrics().count_request(route->endpoint, Status::kOk, seconds_since(request.arrived));
    return response;
  } catch (const std::exception& error) {
    return refuse(request, error);
  }
}

HttpResponse HttpRoutes::refuse(const HttpRequest& request, const std::exception& error) {
  HttpResponse response = {status_of(error), text_of({{"error", error.what()}}) + "\n"};
  const Route* route = route_of(Path(request.path));
  service_.metrics().count_request(route != nullptr ? route->endpoint : Endpoint::kOther,
                                   response.status, 0);
  if (response.status == Status::kUnauthorized) response.headers = {{"WWW-Authenticate", "Bearer"}};
  if (response.status == Status::kUnavailable) response.headers = {{"Retry-After", "1"}};
  if (response.status == Status::kMethodNotAllowed && route != nullptr)
    response.headers = {{"Allow", route->is_post() ? "POST" : "GET, HEAD"}};
  return response;
}

}  // namespace spate::serving
