// The commands, as functions that any front end can call. Each throws InputError for what the user
// can put right, and Interrupted if the observer asks it to stop.

#pragma once

#include <string>

#include "spate/base/error.h"
#include "spate/config/settings.h"
#include "spate/io/output/list_rows.h"
#include "spate/job/observer.h"
#include "spate/job/results.h"

namespace spate {

// train() has left the model as it was, since the new one was not fit to replace it.
class Rejected : public Error {
  using Error::Error;
};

// Among ranks, each makes the same call. All get the result of train() and eval(). In predict() the
// first reads and writes, and the others hold their parts of the table. The first evaluates a
// recommender alone.
TrainResult train(const Settings& settings, Observer& observer, Communicator& ranks = alone());
EvalResult eval(const std::string& model, const Settings& settings, Observer& observer,
                Communicator& ranks = alone());
PredictResult predict(const std::string& model, const Settings& settings, Observer& observer,
                      Communicator& ranks = alone());

// The scores of predict(), row after row. A row that is skipped has NaN.
struct Scores {
  std::vector<float> values;
  int64_t targets = 1;
};
Scores predict_in_memory(const std::string& model, const Settings& settings, Observer& observer);

// A list for each user in the data, in the order of their first rows. These are for one process.
RecommendResult recommend(const std::string& model, const Settings& settings, Observer& observer);
ListRows recommend_in_memory(const std::string& model, const Settings& settings,
                             Observer& observer);
// For each of a recommender's items that is named, the others whose vectors are nearest. Of the
// settings of recommend(), it takes --top.
ListRows similar_items(const std::string& model, const std::vector<std::string>& ids,
                       const Settings& settings, Observer& observer);

// Writes the model as ONNX, or a recommender's vectors. It is for one process.
ExportResult export_model(const std::string& model, const Settings& settings, Observer& observer);

// Puts back the model that the folder's finished one replaced. It is for one process.
RollbackResult rollback(const std::string& model, const Settings& settings, Observer& observer);

// A ModelSummary if the data is a model's folder, a ServerStatus if it is HOST:PORT, and otherwise
// a DataSummary.
Result inspect(const Settings& settings, Observer& observer);

// Answers requests with the folder's latest model, until it is asked to stop. Then it finishes
// those that are under way, and throws Interrupted.
[[noreturn]] void serve_model(const std::string& model, const Settings& settings,
                              Observer& observer);

// A parameter server. It runs until it is asked to stop, and then saves, and throws Interrupted.
[[noreturn]] void serve(const Settings& settings, Observer& observer);

SynthResult synth(const Settings& settings, Observer& observer);
DemoResult demo(const Settings& settings, Observer& observer);

// Turns off oneDNN's cache and Abseil's logging, for the whole process. It is for a program in
// which nothing else uses them. No other call of the library changes them.
void own_process();

}  // namespace spate
