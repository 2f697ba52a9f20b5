// What each command gives back, and the two forms in which a front end shows it.

#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/config/settings.h"
#include "spate/io/input/schema.h"
#include "spate/io/model/model_reader.h"
#include "spate/job/observer.h"
#include "spate/objectives/metrics.h"
#include "spate/rpc/servers.h"
#include "spate/saved/train_result.h"

namespace spate {

namespace report {
class Journal;
}

struct PredictResult {
  std::string out;       // empty for standard output
  int64_t rows = 0;      // written
  int64_t bad_rows = 0;  // those of them that have no score
};

struct RecommendResult {
  std::string out;  // empty for standard output
  int64_t users = 0;
  int64_t popular_users = 0;  // those of them who got the most popular items
  int64_t rows = 0;           // written
  int64_t bad_rows = 0;
};

struct ExportResult {
  std::string onnx;
  std::string external_data;  // the path of the second file, if there is one
  uint64_t bytes = 0;         // of both
  int64_t table_rows = 0;

  std::string out;  // the file of vectors, if any
  int64_t vectors = 0;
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
  std::string base;  // the digest of the model that it continued, if any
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

  std::string events_file;
  TrainResult recommender;
};

using Result =
    std::variant<TrainResult, EvalResult, PredictResult, ExportResult, DataSummary, ModelSummary,
                 ServerStatus, SynthResult, DemoResult, RollbackResult, RecommendResult>;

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

}  // namespace spate
