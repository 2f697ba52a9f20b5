#include "spate/job/reporting/importance_sample.h"

#include <unordered_set>

#include "spate/assess/coverage.h"
#include "spate/assess/permutations.h"
#include "spate/job/run/dataset.h"
#include "spate/job/run/plan.h"
#include "spate/saved/model_factory.h"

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

// Those of a piece's rows that have one of these keys.
NamedTensors rows_among(const NamedTensors& piece, const std::unordered_set<uint64_t>& wanted,
                        int64_t width, Allocator& allocator) {
  const auto keys = saved_tensor(piece, "key", DType::kUint64).host<uint64_t>();
  const auto weights =
      saved_tensor(piece, "weights", DType::kFloat32, Shape{std::ssize(keys), width}).host<float>();
  std::vector<uint64_t> own_keys;
  std::vector<float> own_weights;
  for (size_t row = 0; row < keys.size(); ++row) {
    if (!wanted.contains(keys[row])) continue;
    own_keys.push_back(keys[row]);
    std::ranges::copy(weights.subspan(row * width, width), std::back_inserter(own_weights));
  }
  // Only training needs to know a key's namespace.
  return {{"key", Tensor::of(allocator, own_keys)},
          {"space", Tensor::of(allocator, std::vector<uint16_t>(own_keys.size()))},
          {"weights", Tensor::of(allocator, own_weights).reshape({std::ssize(own_keys), width})}};
}

void score_with(Reader& source, const Schema& schema, const Options& options,
                const NamedTensors& dense, Table& table, Runtime& runtime,
                const std::stop_token& stop, Stepper::OnStep on_step) {
  Replica replica(runtime.compute(), schema, options, table, alone(), stop, /*tracer=*/nullptr);
  replica.network.weights().restore(dense);
  const auto reader = runtime.buffer(source);
  reader->start({});
  replica.stepper.score(*reader, on_step);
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

std::optional<SampleFindings> ImportanceSample::permute(const Options& options,
                                                        double negative_weight, Effort effort,
                                                        Runtime& runtime,
                                                        const std::stop_token& stop) const {
  const int64_t rounds = 1 + std::ranges::count_if(schema_.columns, &SchemaColumn::is_feature);
  const int64_t rows = std::min(sample_->size(), effort.scorings / rounds);
  if (rows < effort.fewest_rows) return std::nullopt;

  Table table(table_to_score(options), runtime.allocator(), runtime.pool());
  table.restore(Section::kRows, rows_);
  Permutations source(schema_, *sample_, rows);
  PermutedScores scores(schema_, rows, negative_weight);
  score_with(source, schema_, options, dense_, table, runtime, stop,
             [&](const Step& step) { scores.add(step.outcomes); });
  return scores.finish();
}

ScoredSample score_sample(const RowSample& sample, const Schema& schema, const ModelReader& saved,
                          const ModelCard& model, Runtime& runtime, const std::stop_token& stop) {
  Allocator& allocator = runtime.allocator();
  const Options options = model.options.options();
  const Batch all = sample.batch(0, sample.size());
  const auto keys = all.keys.keys.host<const uint64_t>();
  const std::unordered_set<uint64_t> wanted(keys.begin(), keys.end());
  Table table(table_to_score(options), allocator, runtime.pool());
  const auto restore = [&](Section section, const NamedTensors& piece) {
    table.restore(section, section == Section::kRows
                               ? rows_among(piece, wanted, table.width(), allocator)
                               : piece);
  };
  saved.read_table(table.options(), restore, allocator, runtime.pool(), stop);

  std::vector<Scored> scored;
  scored.reserve(schema.targets.size());
  for (const Target& target : schema.targets) scored.push_back({.is_amount = target.is_amount});
  const auto take = [&](const Step& step) {
    const auto& [targets, outputs, labels, weights] = step.outcomes;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const size_t which = i % targets.size();
      scored[which].rows.push_back({model.schema.targets[which].score(outputs[i]),
                                    true_value(targets[which], labels[i]),
                                    weights[i / targets.size()]});
    }
  };
  SampleReader source(sample);
  score_with(source, schema, options, saved.dense(allocator), table, runtime, stop, take);
  return {std::move(scored), Profile::of(all, schema, table)};
}

}  // namespace spate
