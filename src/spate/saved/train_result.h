// What a training run did, as its model records it.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "spate/assess/findings.h"
#include "spate/objectives/metrics.h"

namespace spate {

// What a training run's figures are measured on.
enum class Validation {
  kHeldOut,      // a share of the input that is not trained on
  kFiles,        // those of --valid
  kProgressive,  // the first pass's rows, each scored before it was trained on
};

// The model that a run keeps.
struct KeptModel {
  int64_t pass = 0;  // from 1
  Validation validation = Validation::kHeldOut;
  std::string time;   // the column by which that went forward in time, if it did
  Quality quality;    // from before any final pass
  double offset = 0;  // of its logits, which calibrates it
  int64_t table_rows = 0;
  size_t table_bytes = 0;
  std::string digest;   // of all weights, whatever the table's order
  ColumnShares unseen;  // of the IDs in a sample of the validation rows
};

struct TrainResult {
  std::string model;  // the folder
  KeptModel kept;
  int64_t passes = 0;
  int64_t input_rows = 0;  // 0 if that is not known, as of a stream
  int64_t rows = 0;        // trained on, over all passes
  int64_t bad_rows = 0;
  double seconds = 0;  // like `rows`, these include what a resumed run did before its checkpoint

  int ranks = 1;
  int64_t dense_bytes_sent = 0;  // by all of them, in training steps and validation
  int64_t sparse_bytes_sent = 0;

  int servers = 0;
  int64_t windows_retrained = 0;  // since a server had lost some of their updates
  // Of an asynchronous job. Staleness is the updates that dense weights had between a pull and the
  // push of a gradient from it.
  struct Async {
    double mean_staleness = 0;
    int64_t max_staleness = 0;
    int64_t leased_again = 0;
    int64_t worker_rows = 0;  // this worker's, whether or not they counted
  };
  std::optional<Async> async;

  // Of a run that follows a stream. Its quality is of the latest rows.
  struct Live {
    int64_t updates = 0;        // models that it has published
    int64_t rejected_rows = 0;  // that the gate kept from it
  };
  std::optional<Live> live;

  // Of the time, as the mean over the ranks.
  double input_wait_share = 0;
  double rank_wait_share = 0;
  size_t peak_rss_bytes = 0;                     // of the rank that had most
  std::map<std::string, size_t> peak_bytes;      // of this rank's tensors, by place
  std::map<std::string, size_t> reserved_bytes;  // the most that its pools held for them

  double rows_per_second() const { return seconds > 0 ? static_cast<double>(rows) / seconds : 0; }
};

void to_json(nlohmann::json& json, const KeptModel& kept);
void from_json(const nlohmann::json& json, KeptModel& kept);
void to_json(nlohmann::json& json, const TrainResult& result);
void from_json(const nlohmann::json& json, TrainResult& result);

}  // namespace spate
