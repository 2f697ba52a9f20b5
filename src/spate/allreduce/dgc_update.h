// Deep Gradient Compression (Lin et al., ICLR 2018): each rank sends only the largest values of its
// dense update, and keeps the rest until they have grown. docs/systems.md has the equations.
//
// The paper has no recipe for Adam. Here each rank scales its gradient by its own second moment
// before it holds any back, so that values compete on the scale at which they will move the
// weights.
//
// When compression starts, a rank's moment is the optimiser's over the number of ranks. Steps count
// from when the model was first compressed. The ranks gather each other's entries, each a 32-bit
// index and a value, unless a dense all-reduce of the chosen values is fewer bytes. A model that
// goes on uncompressed keeps the moments, and drops what had yet to be sent.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "spate/allreduce/all_reduce_update.h"

namespace spate {

// When Deep Gradient Compression starts, and how much it leaves out.
struct DgcOptions {
  // Smaller tensors are never compressed.
  static constexpr int64_t kFewestValues = 16'384;

  int64_t begin_step = 0;      // earlier steps are not compressed
  int64_t rampup_steps = 250;  // over which sparsity rises to its last value
  double sparsity = 0.999;
  float clip = 0;  // C: each rank's gradient is clipped to a norm of C / sqrt(ranks); 0 for never

  // How many of a tensor's values a rank sends in a step, which counts from 0 and is not before
  // begin_step.
  int64_t values_to_send(int64_t values, int64_t step) const;

  friend bool operator==(const DgcOptions&, const DgcOptions&) = default;
};

class DgcUpdate final : public DenseUpdate {
 public:
  // `dense` takes what is not compressed, and must outlive it. Its own state lives in `root`.
  // Throws InputError on every rank if their options differ.
  DgcUpdate(AllReduceUpdate& dense, Scope& root, const DgcOptions& options);

  bool compresses_any() const { return !compressed_.empty(); }

  void scale_rate(float scale) override { dense_.scale_rate(scale); }
  void begin_step(Scope& step) override;
  void ready(const std::string& parameter, const Tensor& gradient) override;
  void finish() override;
  void wait() override { dense_.wait(); }

  // Every rank calls it. It has this rank's state, and the sums over all ranks under the
  // optimiser's own names. So a run can go on with another number of ranks, or uncompressed.
  NamedTensors save() const override;
  void restore(const NamedTensors& saved) override;

 private:
  struct Sent {
    Tensor weights;
    Tensor result;  // every rank's entries, or their dense sum
  };

  bool is_adam() const { return optimizer_.options().rule == OptimizerOptions::Rule::kAdam; }
  // The optimiser's moment that each rank keeps a share of.
  std::string moment_of(const std::string& parameter) const;
  const Tensor& own(const std::string& name) const;
  void take_share(const Tensor& sum, const Tensor& share) const;

  Tensor scratch(DType type, int64_t size) const;
  Tensor square_norm(const Tensor& gradient) const;
  void accumulate(const std::string& parameter, const Tensor& gradient) const;
  Tensor send(const Tensor& entries, int64_t values) const;

  AllReduceUpdate& dense_;
  Optimizer& optimizer_;
  Compute compute_;
  DgcOptions options_;
  int ranks_;

  std::vector<std::string> compressed_;
  Parameters own_;
  int64_t steps_ = 0;
  bool compressing_ = false;

  Scope* step_ = nullptr;
  std::vector<Sent> sent_;
};

}  // namespace spate
