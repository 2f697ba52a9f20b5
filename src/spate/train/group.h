// The seam between the training loop and the other processes of its job.

#pragma once

#include "spate/comm/communicator.h"
#include "spate/objectives/metrics.h"

namespace spate {

// Every process makes the same calls in the same order, and gets the same answers.
class Group {
 public:
  struct Vote {
    int64_t rows = 0;
    bool has_batch = false;
    bool interrupted = false;
    bool unavailable = false;  // the reader has given up on its input
    double progress = 0;       // of the pass, after the batch
  };

  virtual ~Group() = default;

  // True of one process. It carries on the sums that a checkpoint holds for all.
  virtual bool leads() const = 0;
  // Before each step. The answer has the rows of all and the greatest progress, and is true where
  // any vote is.
  virtual Vote agree(Vote mine) = 0;
  virtual double sum(double mine) = 0;
  virtual Metrics sum(const Metrics& mine) = 0;
};

// The ranks of a synchronous job, or a process by itself.
class RankGroup final : public Group {
 public:
  explicit RankGroup(Communicator& ranks = alone()) : ranks_(ranks) {}

  bool leads() const override { return ranks_.rank().is_first(); }
  Vote agree(Vote mine) override;
  double sum(double mine) override { return ranks_.sum(mine); }
  Metrics sum(const Metrics& mine) override;

 private:
  Communicator& ranks_;
};

}  // namespace spate
