// The way from files to batches.
//
//   Dataset data({"clicks.csv"}, {.label = {"clicked"}}, allocator, pool);
//   const Schema schema = data.infer_schema();
//   const auto reader = data.training_rows(schema, {.batch_size = 1024, .seed = 1});

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "spate/base/task_pool.h"
#include "spate/base/text.h"
#include "spate/base/trace.h"
#include "spate/comm/communicator.h"
#include "spate/data/reader.h"
#include "spate/io/input/contents.h"
#include "spate/io/input/encode/graph_inputs.h"
#include "spate/io/input/options.h"
#include "spate/io/input/row_sketch.h"
#include "spate/io/input/schema.h"
#include "spate/memory/allocator.h"

namespace spate {

class InputCache;
namespace input {
struct Chunk;
struct RowScan;
}  // namespace input

struct TrainingOrder {
  int64_t batch_size = 1024;
  uint64_t seed = 0;
  bool shuffle = true;
  bool hold_out = false;   // leave out the rows that held_out_rows() gives
  double weight_unit = 1;  // the weights of training rows are divided by it
  // For workers that lease their rows: windows are short, and a reader gives only the one that it
  // was started at.
  bool leased = false;
  // Beside the latest rows, hold out those that same_period_rows() gives.
  bool same_period = false;
  bool only_held_out = false;  // give the rows that are otherwise left out
  // Unless 0, every second pass of shuffled rows is a trial, and ends after about this many.
  // As a pass of the reader, a trial has no state for modes or checkpoints to carry.
  int64_t trial_rows = 0;
  // Of the checkpoint that is resumed. Under 1, rows are drawn, mixed and left unclamped as its
  // release did.
  int format = 2;
  bool with_uses = true;  // a Stepper on the CPU does not need BatchInputs::uses

  friend bool operator==(const TrainingOrder&, const TrainingOrder&) = default;
};

// The column that says when each row happened.
struct RowTime {
  std::string column;
  bool in_order = false;  // only known of a pipe
};

enum class LabelNeed { kRequired, kOptional };

// Call it from one thread, outside the pool's tasks. Its readers may run in tasks, side by side.
// They copy the schema, and must not outlive the dataset; nor it the allocator, pool and tracer.
//
// Among ranks, each makes the same calls and its readers give its own part of the rows. In training
// the parts of each batch add up to the batch that one process would get.
//
// Under a schema that ranks, the readers of training and held-out rows give whole groups, and so
// does that of labelled rows unless it keeps columns.
//
// Bad input throws InputError, from here or from a reader, and so does a file that is no longer
// what the survey saw. A stop request throws Interrupted.
class Dataset {
 public:
  // A path is a file, a folder, an s3:// address, or "-" for standard input. This only lists the
  // files. `notify` may be called from any thread, though never from two at once.
  Dataset(const std::vector<std::string>& paths, const InputOptions& options, Allocator& allocator,
          TaskPool& pool, const std::stop_token& stop = {}, Notify notify = {},
          Tracer* tracer = nullptr, Communicator& ranks = alone());
  // Of the first chunks of a stream, for its schema and its plan. It takes them for a pipe's.
  Dataset(std::vector<input::Chunk> first, const InputOptions& options, Allocator& allocator,
          TaskPool& pool, Notify notify);
  Dataset(Dataset&&) noexcept;
  Dataset& operator=(Dataset&&) noexcept;
  ~Dataset();

  // False for a pipe, which gives one pass to one reader.
  bool can_reread() const;

  // These survey the input, once: a quick scan that counts its rows. A pipe is not surveyed.
  Schema infer_schema(LabelNeed need = LabelNeed::kRequired);
  // A stored schema as the options amend it, for a model that goes on to train on this input.
  Schema continue_schema(const Schema& stored);
  // After that: the schema with the columns that this input has gained, and without those that it
  // has lost. Fields and numbers keep their places, and new ones follow them. A recommender's stay.
  Schema follow_columns(Schema continued);
  // After infer_schema(): throws if a label is the same in every row. Of a pipe it knows only the
  // sample.
  void require_both_labels();
  // A hash of the text of the files or the footers of Parquet, whatever is left out; 0 for a pipe.
  uint64_t fingerprint();

  // The marks of the rows that a model has been trained on. Call it before any survey.
  void look_for(std::set<uint64_t> marks);
  // These four survey the input and decode Parquet, once. Call them after infer_schema() or
  // continue_schema(), since a stored schema may say that the first line is a row.
  //
  // Of the whole input, whatever is left out. A pipe has none until it has been read to its end.
  std::optional<Contents> contents();
  // Likewise, but a pipe's is of what has been read.
  const RowSketch& sketch();
  // The part that has those marks: whole files, all of them, or the start of a text file that has
  // since been appended to. Of a pipe it is all or nothing.
  Contents known();
  // From now on it is as if the input held the other rows alone, except to rows_to_score() and
  // graph_inputs(). If there are none, rows() is 0 and whatever needs rows throws. Call
  // hold_out_by() after it. It does nothing to a pipe.
  void leave_out_known();

  // That of --time or else, unless that is "none", what the first rows suggest. `usual` is the
  // column that earlier input had.
  std::optional<RowTime> find_time(const Schema& schema, const std::string& usual = {});
  // Has the latest rows by that column held out, as --time would, if they make a fair share.
  bool hold_out_by(const Schema& schema, const RowTime& time);
  // After that: whether they end the input, in order of time.
  bool ends_in_order(const Schema& schema);
  // About what share of the rows is held out. It is 0 for a pipe or under 100 rows.
  double held_out_share(const Schema& schema);
  // Whether enough rows are copies of others to flatter a model that has just learnt those.
  bool has_copies(const Schema& schema);
  // From now on, readers of training, held-out and labelled rows keep what they parse there, for
  // their later passes. Call it once the hold-out is settled. It does nothing to a pipe.
  void use_cache(std::shared_ptr<InputCache> cache);
  std::unique_ptr<Reader> training_rows(const Schema& schema, const TrainingOrder& order);
  // How many windows a pass of that reader has. The last may be empty.
  int64_t windows(const Schema& schema, const TrainingOrder& order);
  // The latest rows if they have a time, and otherwise a random share.
  std::unique_ptr<Reader> held_out_rows(const Schema& schema, const TrainingOrder& order);
  // A random share of the rows before the latest.
  std::unique_ptr<Reader> same_period_rows(const Schema& schema, const TrainingOrder& order);

  // These stream every row in order. Only ranks, to share labelled rows, survey them first. A batch
  // to score has an Origin and no labels.
  std::unique_ptr<Reader> labelled_rows(const Schema& schema, int64_t batch_size,
                                        const std::vector<std::string>& keep = {});
  std::unique_ptr<Reader> rows_to_score(const Schema& schema, int64_t batch_size,
                                        const std::vector<std::string>& keep = {});
  // As labelled_rows(), but only about 50,000, spread evenly over the input. Of a pipe they are the
  // first, and are not used up. Every call and every rank gets the same.
  std::unique_ptr<Reader> sample_rows(const Schema& schema, int64_t batch_size);
  // For each feature's column, the share of those rows in which it is empty, null or absent.
  std::map<std::string, double> missing_shares(const Schema& schema);
  // For each target, the share of positives among all the rows, if it is a label whose share among
  // those rows cannot be trusted.
  std::vector<std::optional<double>> counted_rates(const Schema& schema);
  // Every row in order, for an exported graph. That has no way to skip a row, so any bad one
  // throws.
  GraphInputs graph_inputs(const Schema& schema);
  // For what gathers rows by itself, as a recommender does its events.
  input::RowScan scan(const Schema& schema);

  // Known after a survey. It includes held-out and bad rows.
  std::optional<int64_t> rows() const;
  // Skipped so far, each counted once however often it is read. Thread-safe.
  int64_t bad_rows() const;
  // Takes in the bad rows and the notices of the other ranks. Returns all for recall_bad_rows(),
  // with no value of a cell, so that a checkpoint may hold it.
  nlohmann::json share_findings();
  void recall_bad_rows(const nlohmann::json& shared);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spate
