#include "spate/models/model.h"

#include <fmt/ranges.h>

#include <array>

#include "spate/base/error.h"
#include "spate/base/text.h"

namespace spate {

extern const Model kLr, kFm, kMlp, kDeepFm, kDeepFwFm, kDcn, kDlrm, kDin, kMmoe;

namespace {

constexpr std::array kModels = {&kLr,  &kFm,   &kMlp, &kDeepFm, &kDeepFwFm,
                                &kDcn, &kDlrm, &kDin, &kMmoe};

}  // namespace

std::vector<int64_t> Architecture::history_fields() const {
  std::vector<int64_t> lists;
  lists.reserve(histories.size());
  for (const HistoryFields& history : histories) lists.push_back(history.list);
  return lists;
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  names.reserve(kModels.size());
  for (const Model* model : kModels) names.emplace_back(model->name);
  return names;
}

const Model& find_model(std::string_view name) {
  for (const Model* model : kModels) {
    if (model->name == name) return *model;
  }
  throw InputError("there is no model {}. Choose from {}.", quote(name),
                   fmt::join(model_names(), ", "));
}

}  // namespace spate
