#include "spate/inference/service.h"

#include <charconv>
#include <filesystem>

#include "spate/base/text.h"
#include "spate/base/units.h"

namespace spate::serving {
namespace {

std::string name_of_folder(const std::string& folder) {
  const std::filesystem::path path = std::filesystem::absolute(folder).lexically_normal();
  return path.has_filename() ? path.filename() : path.parent_path().filename();
}

std::optional<int64_t> top_among(std::span<const InputTensor> inputs) {
  for (const auto& [spec, values] : inputs) {
    if (spec.name != kTopInput) continue;
    int64_t top = 0;
    if (values.size() == 1 &&
        std::from_chars(values[0].begin(), values[0].end(), top).ptr == values[0].end())
      return top;
    throw InputError("input {} must be one whole number.", quote(kTopInput));
  }
  return std::nullopt;
}

}  // namespace

InferenceService::InferenceService(const std::string& folder, Secrets secrets)
    : name_(name_of_folder(folder)), secrets_(std::move(secrets)), slot_(folder, /*threads=*/1) {}

void InferenceService::authorize(std::string_view header) const {
  if (secrets_.admits(header)) return;
  throw Refusal(Status::kUnauthorized,
                "the request lacks the server's token. Send it as Authorization: Bearer TOKEN.");
}

void InferenceService::require_model(std::string_view name, std::string_view version) const {
  if (name != name_)
    throw Refusal(Status::kNotFound, "there is no model {}. This server has {}.", quote(name),
                  quote(name_));
  if (version.empty() || version == "1" || version == model()->digest()) return;
  throw Refusal(Status::kNotFound,
                "version {} is not the one that is served. Leave the version out.", quote(version));
}

std::shared_ptr<const ServedModel> InferenceService::model() const {
  if (auto model = slot_.current()) return model;
  throw Refusal(Status::kUnavailable,
                "the folder holds no model yet. Try again once one is published.");
}

void InferenceService::with_scratch(size_t bytes, FunctionRef<void(Scratch&)> answer) {
  const std::shared_ptr<const ServedModel> pinned = model();
  const auto use = [&](Scratch& scratch) {
    scratch.rows.start(*pinned);
    answer(scratch);
  };
  // The memory of a very large request is not worth keeping.
  if (bytes <= kMiB) return scratch_.use(use);
  Scratch own;
  use(own);
}

std::vector<float> InferenceService::score(RequestRows& request, int64_t rows) {
  const input::Block block = request.model().encode(request.finish(rows));
  ServerMetrics::RowCounter counter(metrics_, request.model());
  counter.add_request(request);
  return request.model().score(block, counter);
}

Recommendations InferenceService::recommend(RequestRows& request, const ListRequest& wanted) {
  ColumnRecords events = request.finish(wanted.events);
  Recommendations list =
      request.model().recommend(events, wanted.top.value_or(kUsualTop), wanted.repeat);
  metrics_.count_list(list);
  return list;
}

std::vector<OutputTensor> InferenceService::infer(RequestRows& request,
                                                  const InferRequest& tensors) {
  const ServedModel& model = request.model();
  const int64_t rows = gather_inputs(tensors.inputs, request);
  std::vector<OutputTensor> outputs;
  for (TensorSpec& spec : outputs_of(model)) outputs.push_back({std::move(spec)});
  if (!model.is_recommender()) {
    outputs[0].numbers = score(request, rows);
    outputs[0].spec.shape[0] = rows;
    return choose_outputs(std::move(outputs), tensors.outputs);
  }
  const std::string& item = model.columns().front();
  if (std::ranges::none_of(tensors.inputs, [&](const InputTensor& input) {
        return request.find(input.spec.name) == 0;
      }))
    throw InputError("the request has no input {}, which is the user's history.", quote(item));
  Recommendations list = recommend(request, {rows, top_among(tensors.inputs)});
  outputs[0].spec.shape = outputs[1].spec.shape = {std::ssize(list.items)};
  outputs[0].numbers = std::move(list.scores);
  outputs[1].texts = std::move(list.items);
  return choose_outputs(std::move(outputs), tensors.outputs);
}

}  // namespace spate::serving
