#include "spate/nn/group_ops.h"

#include "spate/base/error.h"

namespace spate {
namespace {

kernel::Indices places_of(Var x, const Tensor& places) {
  const kernel::Indices all = x.tape().use<int32_t>(places);
  ensure(std::ssize(all) == kernel::kPlaceColumns * x.rows(), "{} cannot have the places {}",
         x.shape(), places.shape());
  return all;
}

// Some rows of a matrix.
struct RowRun {
  int64_t first = 0;
  int64_t count = 0;

  auto of(auto matrix, int64_t columns = 1) const {
    return matrix.subspan(first * columns, count * columns);
  }
};

struct PlacedBlock {
  RowRun event_rows, item_rows;  // among all rows
  RowRun events, groups;         // among those alone
};

struct PlacedBlocks {
  PlacedBlocks(std::span<const EventBlock> blocks, Var all_rows) {
    int64_t rows = 0;
    for (const EventBlock& block : blocks) {
      if (block.events > 0) {
        with_events.push_back({{rows, block.events},
                               {rows + block.events, block.items},
                               {events, block.events},
                               {groups, block.groups}});
      }
      events += block.events;
      groups += block.groups;
      rows += block.events + block.items;
    }
    ensure(rows == all_rows.rows(), "blocks of {} rows cannot be {}", rows, all_rows.shape());
  }

  std::vector<PlacedBlock> with_events;
  int64_t events = 0;
  int64_t groups = 0;
};

// One block's queries and negatives, and the shares that each gives each.
struct BlockShares {
  RowRun queries, negatives;
  std::span<float> shares;
};

void log_partition_backward(Var queries, Var items, std::span<const BlockShares> blocks,
                            kernel::Floats gradient) {
  Tape& tape = queries.tape();
  const int64_t dim = items.columns();
  const std::optional<Gradient> to_queries = tape.gradient_of(queries);
  ensure(to_queries.has_value(), "a partition's queries cannot be a constant");
  const std::span<float> to_items = tape.gradient(items).values<float>();
  const std::span<float> scaled = tape.scratch(queries.rows() * dim);
  const std::span<float> expected = tape.scratch(queries.rows() * dim);
  tape.launch(kernel::ScaleRows{queries.values(), gradient, scaled, dim});
  for (const auto& [own, negatives, shares] : blocks) {
    tape.launch(kernel::Matmul{.a = shares,
                               .b = own.of(scaled, dim),
                               .out = negatives.of(to_items, dim),
                               .m = negatives.count,
                               .n = dim,
                               .k = own.count,
                               .transpose_a = true,
                               .accumulate = true,
                               .precision = tape.precision()});
    tape.launch(kernel::Matmul{.a = shares,
                               .b = negatives.of(items.values(), dim),
                               .out = own.of(expected, dim),
                               .m = own.count,
                               .n = dim,
                               .k = negatives.count,
                               .precision = tape.precision()});
  }
  tape.launch(
      kernel::ScaleRows{expected, gradient, to_queries->values, dim, 1, to_queries->accumulate});
}

// Two kernels that are each other's gradients.
template <class Forward, class Backward>
Var regroup(std::string_view name, Var x, const Tensor& places, int64_t rows) {
  Tape& tape = x.tape();
  const kernel::Indices where = tape.use<int32_t>(places);
  const Var out =
      tape.record({name, {x}}, {rows, x.columns()}, [=, &tape](Var, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(x))
          tape.launch(Backward{gradient, where, to->values, x.columns(), to->accumulate});
      });
  tape.launch(Forward{x.values(), where, out.values(), x.columns()});
  return out;
}

}  // namespace

Var events_of(Var x, std::span<const EventBlock> blocks, bool next) {
  const PlacedBlocks placed(blocks, x);
  std::vector<std::pair<RowRun, RowRun>> copies;
  for (const PlacedBlock& block : placed.with_events) {
    ensure(!next || block.item_rows.count > 0, "a block's last event has no row after it");
    copies.push_back({{block.event_rows.first + (next ? 1 : 0), block.events.count}, block.events});
  }
  if (placed.events == x.rows()) return x;
  Tape& tape = x.tape();
  const int64_t columns = x.columns();
  const Var out = tape.record(
      {"events_of", {x}}, {placed.events, columns}, [=, &tape](Var, std::span<float> gradient) {
        const std::span<float> all = tape.gradient(x).values<float>();
        for (const auto& [from, to] : copies)
          tape.launch(kernel::Scale{to.of(gradient, columns), from.of(all, columns), 1, true});
      });
  for (const auto& [from, to] : copies)
    tape.launch(kernel::Scale{from.of(x.values(), columns), to.of(out.values(), columns)});
  return out;
}

Var group_sum(Var x, const Tensor& places, int64_t groups) {
  places_of(x, places);
  return regroup<kernel::GroupSum, kernel::GroupSpread>("group_sum", x, places, groups);
}

Var for_each_member(Var x, const Tensor& places) {
  return regroup<kernel::GroupSpread, kernel::GroupSum>("for_each_member", x, places,
                                                        places.rows());
}

Var attention(Var x, Var bias, const Tensor& places) {
  ensure(bias.tensor().size() > 0 && x.columns() > 0 && x.columns() % (3 * bias.rows()) == 0,
         "{} cannot be attended over with the bias {}", x.shape(), bias.shape());
  Tape& tape = x.tape();
  const kernel::Indices where = places_of(x, places);
  const kernel::Heads heads = {bias.rows(), x.columns() / 3 / bias.rows(), bias.columns()};
  const std::span<float> shares = tape.scratch(x.rows() * heads.count * heads.window);
  const auto backward = [=, &tape](Var, std::span<float> gradient) {
    const std::optional<Gradient> to = tape.gradient_of(x);
    const std::optional<Gradient> to_bias = tape.gradient_of(bias);
    ensure(to && to_bias, "attention's inputs cannot be constants");
    const std::span<float> to_scores = tape.scratch(std::ssize(shares));
    tape.launch(kernel::AttentionQueryGradient{x.values(), where, shares, gradient, to_scores,
                                               to->values, heads, to->accumulate});
    tape.launch(kernel::AttentionKeyGradient{x.values(), where, shares, to_scores, gradient,
                                             to->values, heads, to->accumulate});
    tape.launch(kernel::BiasGradient{.gradient = to_scores,
                                     .out = to_bias->values,
                                     .rows = x.rows(),
                                     .accumulate = to_bias->accumulate});
  };
  const Var out = tape.record({"attention", {x, bias}}, {x.rows(), x.columns() / 3}, backward);
  tape.launch(kernel::Attention{x.values(), where, bias.values(), shares, out.values(), heads});
  return out;
}

Var log_partition(Var queries, Var items, const Sampling& sampling) {
  const PlacedBlocks placed(sampling.blocks, items);
  const int64_t dim = items.columns();
  const int64_t count = sampling.by_group ? placed.groups : placed.events;
  ensure(queries.shape() == Shape{count, dim}, "{} cannot be {} queries for the items {}",
         queries.shape(), count, items.shape());
  Tape& tape = queries.tape();
  std::vector<BlockShares> blocks;
  for (const PlacedBlock& block : placed.with_events) {
    const RowRun own = sampling.by_group ? block.groups : block.events;
    ensure(block.item_rows.count > 0, "a block has no negatives");
    blocks.push_back({own, block.item_rows, tape.scratch(own.count * block.item_rows.count)});
  }
  const Var out = tape.record({"log_partition", {queries, items}}, {count, 1},
                              [=](Var, std::span<float> gradient) {
                                log_partition_backward(queries, items, blocks, gradient);
                              });
  for (size_t i = 0; const PlacedBlock& block : placed.with_events) {
    const auto& [own, negatives, shares] = blocks[i++];
    tape.launch(kernel::Matmul{.a = own.of(queries.values(), dim),
                               .b = negatives.of(items.values(), dim),
                               .bias = negatives.of(tape.use<float>(sampling.corrections)),
                               .out = shares,
                               .m = own.count,
                               .n = negatives.count,
                               .k = dim,
                               .transpose_b = true,
                               .precision = tape.precision()});
    tape.launch(kernel::LogPartition{
        block.events.of(tape.use<int32_t>(sampling.places), kernel::kPlaceColumns),
        block.event_rows.of(tape.use<int32_t>(sampling.twins)), shares, own.of(out.values()),
        negatives.count, sampling.by_group});
  }
  return out;
}

Var listwise_loss(kernel::Grading grading, Var outputs, const Tensor& labels, const Tensor& weights,
                  const Tensor& places) {
  const int64_t rows = outputs.rows();
  ensure(outputs.columns() == 1 && labels.size() == rows && (!weights || weights.size() == rows),
         "a listwise loss cannot take outputs {} with labels {} and weights {}", outputs.shape(),
         labels.shape(), weights.shape());
  Tape& tape = outputs.tape();
  const kernel::Indices where = places_of(outputs, places);
  const std::span<float> slopes = tape.scratch(rows);
  const Var out = tape.record(
      {"listwise_loss", {outputs}}, {rows, 1}, [=, &tape](Var, std::span<float> gradient) {
        if (const auto to = tape.gradient_of(outputs)) {
          tape.launch(
              kernel::ListwiseLossGradient{slopes, where, gradient, to->values, to->accumulate});
        }
      });
  tape.launch(kernel::ListwiseLoss{outputs.values(), tape.use<float>(labels),
                                   tape.use<float>(weights), where, out.values(), slopes, grading});
  return out;
}

}  // namespace spate
