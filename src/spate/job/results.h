// What each command gives back, and the two forms in which a front end shows it.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/config/settings.h"
#include "spate/io/input/schema.h"
#include "spate/io/model/model_reader.h"
#include "spate/job/observer.h"
#include "spate/rpc/servers.h"
#include "spate/train/metrics.h"

namespace spate {

namespace report {
class Journal;
}

// The model that a run keeps.
struct KeptModel {
  int64_t pass = 0;  // from 1
  Validation validation = Validation::kHeldOut;
  std::string time;  // the column by which that went forward in time, if it did
  Quality quality;   // from before any final pass
  int64_t table_rows = 0;
  size_t table_bytes = 0;
  std::string digest;   // of all weights, whatever the table's order
  ColumnShares unseen;  // of the IDs in a sample of the validation rows
};

struct TrainResult {
  std::string model;  // the folder
  KeptModel kept;
  int64_t passes = 0;
  int64_t rows = 0;  // trained on, over all passes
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

  // Of the time, as the mean over the ranks.
  double input_wait_share = 0;
  double rank_wait_share = 0;
  size_t peak_rss_bytes = 0;                     // of the rank that had most
  std::map<std::string, size_t> peak_bytes;      // of this rank's tensors, by place
  std::map<std::string, size_t> reserved_bytes;  // the most that its pools held for them

  double rows_per_second() const { return seconds > 0 ? static_cast<double>(rows) / seconds : 0; }
};

struct PredictResult {
  std::string out;       // empty for standard output
  int64_t rows = 0;      // written
  int64_t bad_rows = 0;  // those of them that have no score
};

struct ExportResult {
  std::string onnx;
  std::string external_data;  // the path of the second file, if there is one
  uint64_t bytes = 0;         // of both
  int64_t table_rows = 0;
};

struct RollbackResult {
  std::string model;      // the folder
  std::string digest;     // of the model that it now holds
  std::string withdrawn;  // the digest of the one that it held
  bool dropped_checkpoint = false;
};

struct DataSummary {
  Schema schema;
  std::optional<int64_t> rows;  // unknown for a pipe
};

struct ModelSummary {
  struct Field {
    std::string name;
    int64_t rows = 0;
    size_t bytes = 0;
  };

  Schema schema;
  Settings options;
  TrainResult training;
  std::vector<Field> fields;
  int64_t dense_weights = 0;
  size_t bytes_on_disk = 0;
  std::optional<PreviousModel> previous;
};

struct SynthResult {
  std::string out;  // empty for standard output
  int64_t rows = 0;
  std::optional<double> best_auc;  // that of the true probabilities
};

struct DemoResult {
  std::string train_file;
  SynthResult test_file;
  TrainResult training;
  EvalResult test;
};

using Result = std::variant<TrainResult, EvalResult, PredictResult, ExportResult, DataSummary,
                            ModelSummary, ServerStatus, SynthResult, DemoResult, RollbackResult>;

// One object on one line, and a newline.
std::string as_json(const Result& result);
// Whole lines, for people.
std::string as_text(const Result& result);

// What metrics.jsonl holds: an object on each line.
std::string as_json_lines(const ModelSummary& model, const report::Journal& journal,
                          const std::optional<SampleFindings>& findings);

// "deepfm, vectors of 16, layers 128,64, 31,233 dense weights"
std::string shape_of(const ModelSummary& model);
// "1,000,000 rows in 1 pass and 5.8 s, 171,000 rows/s"
std::string work_of(const TrainResult& result);
// "100,000 rows held out"
std::string validation_of(const KeptModel& kept);
// "AUC 0.7512, log loss 0.4301, calibration 1.002"
std::string format_as(const Quality& quality);

void to_json(nlohmann::json& json, const KeptModel& kept);
void from_json(const nlohmann::json& json, KeptModel& kept);
void to_json(nlohmann::json& json, const TrainResult& result);
void from_json(const nlohmann::json& json, TrainResult& result);

}  // namespace spate
