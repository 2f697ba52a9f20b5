// What an asynchronous job has done so far. The first server keeps it. Plain values.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spate/downpour/receipts.h"
#include "spate/train/trainer.h"

namespace spate {

// How many updates a dense table had between the pull that a gradient came from and its push.
struct Staleness {
  int64_t pushes = 0;
  int64_t sum = 0;
  int64_t most = 0;

  void add(int64_t updates) { *this += {1, updates, updates}; }
  double mean() const {
    return pushes > 0 ? static_cast<double>(sum) / static_cast<double>(pushes) : 0;
  }
  Staleness& operator+=(const Staleness& other) {
    return *this = {pushes + other.pushes, sum + other.sum, std::max(most, other.most)};
  }
};

// Sums over some steps.
struct Tally {
  int64_t steps = 0;
  int64_t rows = 0;
  int64_t bad_rows = 0;
  int64_t dense_bytes = 0;  // both ways
  int64_t sparse_bytes = 0;
  double loss = 0;
  double weight = 0;
  Staleness staleness;
  LabelSums labels;

  Tally& operator+=(const Tally& other);
};

// What every worker is told.
struct JobStatus {
  enum class Phase { kSetUp, kTrain, kClose, kFinished, kRewind };  // saved by number

  Phase phase = Phase::kSetUp;
  int64_t pass = 0;
  // The counted passes are over. This one, over the held-out rows, goes on from the kept model.
  bool final = false;
  double share = 0;  // of this pass's windows
  // Each window counts once, however often it was leased. The steps are those of the model's life,
  // the bad rows those of the first pass, and the loss and its weight those of this pass.
  Tally total;
  int64_t leased_again = 0;
  int64_t windows_trained = 0;    // over all passes, and as often as each was finished
  int64_t windows_retrained = 0;  // those of them that made up for what a server had lost
  double seconds = 0;
  PassResult last;    // if a pass has ended
  PassResult kept;    // if its `keep` is true
  double offset = 0;  // that calibrates the model of the final pass
  // The digest of the model that was in --out when the job began; empty if there was none.
  std::optional<std::string> replaces;

  Progress progress() const {
    return {pass, share, total.rows, total.weight > 0 ? total.loss / total.weight : 0, final};
  }
  // The pass whose model the servers hold as their best.
  int64_t best_pass() const {
    return final && phase == Phase::kFinished ? pass : kept.progress.pass;
  }
  // Whether a final pass would yet have to go back to the kept model.
  bool may_rewind() const {
    return kept.keep && phase != Phase::kFinished && (!final || phase == Phase::kRewind);
  }
};

struct JobProgress {
  // With this one, any mode can continue the model. The names of the others start with the prefix.
  static constexpr const char* kSteps = "trainer/steps";
  static constexpr std::string_view kPrefix = "queue/";

  enum class Window : uint8_t {
    kFresh,
    kTrained,  // and counted, but a server may yet lose some of its updates
    kSaved,    // by every server
    kLost,     // counted, and to be trained again
  };

  JobStatus job_status;
  StoppingRule stopping;
  int64_t kept_steps = 0;
  std::vector<Window> windows;  // of this pass
  Metrics first_pass;           // its rows, each scored before it was trained on

  // Takes what all servers have saved, and finds each trained window saved or lost.
  void audit(const Receipts& saved);

  NamedTensors save(Allocator& allocator) const;
  // Takes what there is: a whole record, the steps alone, or nothing. Fresh windows fill up the
  // last word of a WindowSet. Throws InputError for what no job saves.
  static JobProgress restore(const NamedTensors& saved);
  static JobStatus status_in(const NamedTensors& saved);
  // After restore(). Throws InputError if it was saved with another number of them.
  void fit_windows(int64_t count);
};

}  // namespace spate
