#include "spate/models/model.h"

#include <fmt/ranges.h>

#include <array>

#include "spate/base/error.h"
#include "spate/base/text.h"

namespace spate {

extern const Model kLr, kFm, kMlp, kDeepFm, kDeepFwFm, kDcn, kDlrm, kDin, kMmoe;
extern const Model kTwoTower, kSasRec;

namespace {

constexpr std::array kModels = {&kLr,   &kFm,  &kMlp,  &kDeepFm,   &kDeepFwFm, &kDcn,
                                &kDlrm, &kDin, &kMmoe, &kTwoTower, &kSasRec};

std::vector<std::string> names_of_models(bool recommenders) {
  std::vector<std::string> names;
  for (const Model* model : kModels) {
    if ((model->user_tower != nullptr) == recommenders) names.emplace_back(model->name);
  }
  return names;
}

}  // namespace

std::vector<int64_t> Architecture::history_fields() const {
  std::vector<int64_t> lists;
  lists.reserve(histories.size());
  for (const HistoryFields& history : histories) lists.push_back(history.list);
  return lists;
}

std::vector<std::string> model_names() { return names_of_models(false); }
std::vector<std::string> recommender_names() { return names_of_models(true); }

const Model& find_model(std::string_view name) {
  for (const Model* model : kModels) {
    if (model->name == name) return *model;
  }
  throw InputError("there is no model {}. Choose from {}, {}.", quote(name),
                   fmt::join(model_names(), ", "), fmt::join(recommender_names(), ", "));
}

}  // namespace spate
