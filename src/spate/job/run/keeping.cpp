#include "spate/job/run/keeping.h"

#include <xxhash.h>

#include <algorithm>

namespace spate {
namespace {

bool lacks_most_positives(const Quality& quality) {
  constexpr double kFewestExpected = 30;
  double weight = 0;
  double expected = 0;
  for (const ScoreBand& band : quality.bands) {
    weight += band.positives + band.negatives;
    expected += band.score * (band.positives + band.negatives);
  }
  return quality.bias.value_or(0) < -1 &&
         expected * static_cast<double>(quality.rows) > kFewestExpected * weight;
}

std::string doubt_about(const Quality& quality, const Plan& plan) {
  if (!plan.forward_by.empty() && plan.final_order() && lacks_most_positives(quality)) {
    return fmt::format(
        "the latest rows by {} have far fewer positives than the others, as when clicks arrive "
        "late. The figures are of those rows, but the model keeps near the others' rate",
        quote(plan.forward_by));
  }
  if (quality.rows > 0 && !quality.tells_models_apart() && !plan.stops_by_same_period()) {
    return "the validation rows are all of one class, so they cannot tell when to stop. Give "
           "--valid rows of both";
  }
  if (quality.logloss > 1 || quality.r2.value_or(0) < -1)
    return "these scores are far worse than a coin's. Try a smaller --lr or --sparse-lr";
  return "";
}

}  // namespace

std::string digest_of(const NamedTensors& dense, uint64_t table_digest) {
  uint64_t hash = table_digest;
  for (const auto& [name, weight] : dense) {
    hash = XXH3_64bits_withSeed(weight.bytes().data(), weight.bytes().size(), hash);
  }
  return fmt::format("{:016x}", hash);
}

void report_pass(PassResult pass, const Plan& plan, Observer& observer) {
  pass.quality.name_after(plan.card.schema.targets);
  if (pass.progress.rows == 0) {
    throw InputError("every row was bad, so there was nothing to train on. Check the notes above.");
  }
  observer.pass_done(pass);
  if (const std::string doubt = doubt_about(pass.quality, plan); pass.keep && !doubt.empty())
    observer.notice(doubt);
}

void note_peaks(Runtime& runtime, TrainResult& result) {
  result.peak_rss_bytes = std::ranges::max(runtime.ranks().gather(peak_resident_bytes()));
  for (const MemoryUsage& usage : runtime.allocator().usage()) {
    result.peak_bytes[format_as(usage.place)] = usage.peak;
    result.reserved_bytes[format_as(usage.place)] = usage.peak_reserved;
  }
}

std::string resuming_after(int64_t rows) { return "resuming after " + counted(rows, "row"); }

std::string checkpoint_left_after(int64_t rows) {
  return fmt::format("saved a checkpoint after {}; add --resume to go on from it",
                     counted(rows, "row"));
}

}  // namespace spate
