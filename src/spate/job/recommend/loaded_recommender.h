// A finished recommender on a device, in one process.

#pragma once

#include <string>

#include "spate/io/output/list_rows.h"
#include "spate/job/recommend/retriever_on.h"
#include "spate/job/run/open.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/model_card.h"

namespace spate {

// It reads no weights.
bool is_recommender(const std::string& folder, const Settings& settings);

class LoadedRecommender {
 public:
  // Throws InputError if the folder holds another kind of model.
  LoadedRecommender(const std::string& folder, const Settings& settings, Observer& observer);

  const Options& options() const { return options_; }
  const ModelReader& saved() const { return saved_; }
  const ModelCard& card() const { return card_; }
  const Schema& schema() const { return card_.schema; }
  const input::Catalogue& catalogue() const { return *schema().events->catalogue; }
  Runtime& runtime() { return runtime_; }
  Retriever& retriever() { return retriever_; }

  Dataset open(const std::vector<std::string>& paths);

  struct UserFile {
    input::RecordFile histories;  // in the order of the users' first rows
    bool integers = true;         // as in IdColumn
    int64_t users = 0;
    int64_t bad_rows = 0;
  };
  // Reads the command's data.
  void read_users(UserFile& file);
  // With no IDs yet.
  IdColumn item_ids() const;
  void notice_left_out(const input::EventCounts& counts);

 private:
  Observer& observer_;
  ModelReader saved_;
  ModelCard card_;
  Options options_;
  Runtime runtime_;
  LoadedModel model_;
  RankGroup group_;
  Stepper stepper_;
  Retriever retriever_;
};

}  // namespace spate
