#include "spate/job/reporting/importance_sample.h"

#include "spate/assess/coverage.h"
#include "spate/assess/permutations.h"
#include "spate/job/run/open.h"
#include "spate/saved/loaded_model.h"
#include "spate/saved/widening.h"

namespace spate {
namespace {

class SampleReader final : public Reader {
 public:
  explicit SampleReader(const RowSample& sample) : sample_(sample) {}

  void start(Position /*from*/) override { given_ = 0; }
  std::optional<Batch> next() override {
    if (given_ == sample_.size()) return std::nullopt;
    const int64_t first = std::exchange(given_, std::min(given_ + kScoringBatch, sample_.size()));
    return sample_.batch(first, given_);
  }

 private:
  const RowSample& sample_;
  int64_t given_ = 0;
};

void score_alone(LoadedModel& model, Reader& source, Runtime& runtime, const std::stop_token& stop,
                 Stepper::OnStep on_step) {
  RankGroup group;
  Stepper stepper(model.network(), model.table(), group,
                  runtime.step_options(model.recipe(), stop));
  const auto reader = runtime.buffer(source);
  reader->start({});
  stepper.score(*reader, on_step);
}

}  // namespace

ImportanceSample::ImportanceSample(std::shared_ptr<const RowSample> sample, const Schema& schema,
                                   NamedTensors dense, Embeddings& table, Allocator& allocator)
    : sample_(std::move(sample)), schema_(schema), dense_(std::move(dense)) {
  const Batch all = sample_->batch(0, sample_->size());
  const Tensor weights(allocator, Place::host(), DType::kFloat32,
                       {all.keys.keys.size(), table.width()});
  table.look_up(all.keys.keys.host<uint64_t>(), weights.host<float>());
  rows_ = {{"key", all.keys.keys}, {"space", all.keys.spaces}, {"weights", weights}};

  CoverageMeter coverage_meter(schema);
  coverage_meter.add(all, weights.host<float>());
  unseen_ = coverage_meter.coverage().unseen;
}

std::optional<SampleFindings> ImportanceSample::permute(const Recipe& recipe,
                                                        double negative_weight, Effort effort,
                                                        Runtime& runtime,
                                                        const std::stop_token& stop) const {
  const int64_t rounds = 1 + std::ranges::count_if(schema_.columns, &SchemaColumn::is_feature);
  const int64_t rows = std::min(sample_->size(), effort.scorings / rounds);
  if (rows < effort.fewest_rows) return std::nullopt;

  LoadedModel model(recipe, dense_, runtime.compute(), runtime.pool());
  model.table().restore(Section::kRows, rows_);
  Permutations source(schema_, *sample_, rows, runtime.pool());
  PermutedScores scores(schema_, rows, negative_weight);
  score_alone(model, source, runtime, stop, [&](const Step& step) { scores.add(step.outcomes); });
  return scores.finish();
}

ScoredSample score_sample(const RowSample& sample, const Schema& schema, const ModelReader& saved,
                          const ModelCard& model, Runtime& runtime, const std::stop_token& stop) {
  const Batch all = sample.batch(0, sample.size());
  const Recipe recipe = Recipe::of(schema, model.options.options());
  const Widening widening(model.recipe(), recipe, runtime.compute());
  LoadedModel loaded(recipe, widening.weights(saved.dense(runtime.allocator())), runtime.compute(),
                     runtime.pool());
  loaded.load_rows(saved, all.keys.keys.host<uint64_t>(), stop);

  std::vector<Scored> scored;
  scored.reserve(schema.targets.size());
  for (const Target& target : schema.targets)
    scored.push_back({.regression = target.is_regression()});
  const auto take = [&](const Step& step) {
    const auto& [targets, outputs, labels, weights, groups] = step.outcomes;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const size_t which = i % targets.size();
      scored[which].rows.push_back({model.schema.targets[which].score(outputs[i]),
                                    targets[which].value(labels[i]), weights[i / targets.size()]});
    }
  };
  SampleReader source(sample);
  score_alone(loaded, source, runtime, stop, take);
  return {std::move(scored), Profile::of(all, schema, loaded.table())};
}

}  // namespace spate
