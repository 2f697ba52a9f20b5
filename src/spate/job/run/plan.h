// Decides what a training run will do, from what the user said, the input and any earlier model.

#pragma once

#include <optional>

#include "spate/io/input/dataset.h"
#include "spate/io/input/events/event_batcher.h"
#include "spate/job/observer.h"
#include "spate/nn/optimizer.h"
#include "spate/saved/model_card.h"

namespace spate {

// The model that --init-from names.
struct BaseModel {
  ModelReader reader;
  ModelCard card;
  bool in_place = false;  // it is the model in --out
};

// The settings, completed from the base model, which is opened into `base`.
Options training_options(Settings settings, std::optional<BaseModel>& base);

// Whether --valid names data, rather than being "none" or left out.
bool validates_on_files(const Options& options);

// What a run of that format records of its data, to know it again: both the rows and how they are
// stored, which decides their order. Empty for a pipe.
std::string mark_of(Dataset& data, int format);

struct Plan {
  // What is settled before the plan is made.
  struct Start {
    Schema schema;
    int format = ModelCard().format;
    int64_t known_rows = 0;
    Settings given = Settings();  // by the user, and not by a default or the base
    int64_t threads = 1;          // that share a step, in all ranks
    std::optional<int64_t> resumed_batch_size;
    bool live = false;  // the input is the start of a stream, whose rows are learnt as they come

    int64_t batch_size_for(std::optional<int64_t> rows, bool shuffle) const;
  };

  // `valid` and `base` may be null.
  Plan(Options options, const Start& start, Dataset& data, Dataset* valid, const BaseModel* base,
       Observer& observer);

  // That of the pass over the held-out rows, which ends the run. Nothing if there is none.
  std::optional<TrainingOrder> final_order() const;
  // For Stepper::set_offsets() in that pass, given the figures of its rows. Clicks arrive late, so
  // the latest rows often lack some. The model learns how those rows differ from one another, but
  // little of their common rate.
  std::vector<float> final_offsets(const Quality& held_out) const;
  // Those rows are few, so they are learnt gently, unless they are the latest.
  Annealing final_annealing() const;
  // Whether Dataset::same_period_rows() choose the best pass, and the validation rows only measure.
  bool stops_by_same_period() const { return order.same_period && !schedule.passes; }
  // What is recorded of the model of a pass, but for its table and digest.
  KeptModel kept_after(const PassResult& pass) const;

  ModelCard card;  // with no result
  Recipe recipe;
  Validation validation;
  std::string forward_by;      // the column by which validation goes forward in time, if it does
  bool ends_in_order = false;  // of that column
  // After the final pass its rows are scored again, for a calibrating_offset(). Counts would by
  // then hold their labels.
  bool calibrates = false;
  TrainingOrder order;
  Schedule schedule;

  // Of a recommender, which reads events in place of rows.
  std::shared_ptr<input::EventLog> events;
  input::EventTraining event_training;
  // Its base may have learnt the events that are held out. Their figures can then show that a night
  // is broken, but would flatter any other.
  bool measures_for_gate = false;
};

}  // namespace spate
