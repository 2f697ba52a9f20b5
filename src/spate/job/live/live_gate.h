// The gate of a live run. It judges rows before they are learnt, so a model never has to be taken
// back, and the run goes on by itself once the stream is sound again.
// That costs a forward pass.
//
// Rows are judged in blocks, which are long enough to show the rate of a rare label. Streams come
// in bursts, so it takes several broken blocks in a row to close the gate, and as many sound ones
// to open it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spate/assess/coverage.h"
#include "spate/assess/input_checks.h"
#include "spate/base/text.h"
#include "spate/saved/model_card.h"
#include "spate/train/stepper.h"

namespace spate {

class LiveGate {
 public:
  // The schema and the reference, which has norms, must outlive it. If `forced`, it never closes.
  LiveGate(const Schema& schema, const Reference& reference, bool forced, Notify notify);

  // Takes each batch as it has just been scored, with its inputs shown.
  // `rows_after` are those that have come with it, and will be added next.
  void add(const Step& step, int64_t rows_after);
  // For the oldest batches that have had no verdict, whether each is to be learnt. The others wait
  // for more rows to be judged with, unless these have to be given `now`.
  std::vector<bool> take_verdicts(bool now);
  // Whether it is open, and the last block was sound.
  bool is_healthy() const { return cause_.empty() && contrary_blocks_ == 0; }

  // Why it is closed, or "" if it is open.
  const std::string& cause() const { return cause_; }
  const std::vector<Norm>& norms() const { return checks_.norms; }

 private:
  struct Block {
    explicit Block(const Schema& schema);

    NormMeter norm;
    CoverageMeter coverage;
    std::vector<Scored> scored;  // for each target
  };

  int64_t block_rows() const;
  std::string judge_block();
  std::string shifted_label() const;
  void count_verdict(const std::string& cause);

  const bool forced_;
  const Notify notify_;
  InputChecks checks_;
  std::vector<double> own_skills_;  // that the model has shown lately
  std::optional<Block> block_;

  std::string cause_;
  int contrary_blocks_ = 0;  // in a row: broken while it is open, or sound while it is closed
  std::vector<bool> verdicts_;
  size_t contrary_from_ = 0;  // the first verdict that would change with the gate
};

}  // namespace spate
