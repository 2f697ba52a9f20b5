// Commits a live model now and then, each time with the feed's position. That commit is also all
// that a restart needs, so a live run has no checkpoints.
// Weights and position cannot part, so a kill neither loses nor repeats a row.

#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "spate/io/input/live/feed.h"
#include "spate/job/live/live_model.h"

namespace spate {

class LivePublisher {
 public:
  // It moves the feed to where the base, if there is one, left that stream. All but the base must
  // outlive it.
  LivePublisher(ModelWriter& folder, const Options& options, const BaseModel* base,
                input::Feed& feed, Runtime& runtime, Observer& observer);

  void count(const LiveModel::Tally& tally);
  // The next model is a new one, that has learnt nothing.
  void start_afresh();
  // Whether the run has learnt any row, in this process or an earlier one.
  bool has_learnt() const { return result_.rows > 0; }

  // Neither publishes unless the model is level with the feed.
  void publish_if_due(LiveModel& model);
  void publish_last(LiveModel& model);

  // That of the model in --out, if it is this run's.
  std::optional<TrainResult> result() const { return published_; }

 private:
  void publish(LiveModel& model, bool is_last);
  void log(const LiveModel& model);

  ModelWriter& folder_;
  const Options& options_;
  input::Feed& feed_;
  Runtime& runtime_;
  Observer& observer_;

  nlohmann::json streams_ = nlohmann::json::object();
  std::optional<RunInputs> inputs_;  // of a run that is resumed
  TrainResult result_ = {.passes = 1, .live = TrainResult::Live()};
  std::optional<TrainResult> published_;
  double earlier_seconds_ = 0;
  const Clock::time_point started_ = Clock::now();

  bool has_new_rows_ = false;
  bool has_news_ = false;  // for the log
  Clock::time_point due_;
  Clock::time_point log_due_;
};

}  // namespace spate
