// A model on a device, ready to take steps: its network and what drives it.

#pragma once

#include "spate/config/options.h"
#include "spate/train/stepper.h"

namespace spate {

struct Schema;

Architecture architecture_of(const Schema& schema, const Options& options);
// What turns the model's outputs into those of real traffic.
float logit_offset_of(const Options& options);

struct Replica {
  // Its dense weights have learnt nothing yet. The rows and the ranks must outlive it.
  Replica(const Compute& compute, const Schema& schema, const Options& options, Embeddings& rows,
          Communicator& ranks, const std::stop_token& stop, Tracer* tracer);

  Network network;
  RankGroup group;
  Stepper stepper;
};

// Those weights, on the host.
NamedTensors first_weights(const Compute& compute, const Schema& schema, const Options& options);

}  // namespace spate
