#include "spate/job/run/scoring.h"

#include "spate/assess/drift.h"
#include "spate/job/run/plan.h"
#include "spate/saved/model_factory.h"

namespace spate {
namespace {

constexpr int64_t kRowsToProfile = 1024;

// The same rows, each of which it offers to a sample.
class SamplingReader final : public Reader {
 public:
  SamplingReader(Reader& rows, RowSample& sample) : rows_(rows), sample_(sample) {}

  void start(Position from) override { rows_.start(from); }
  std::optional<Batch> next() override {
    std::optional<Batch> batch = rows_.next();
    if (batch) sample_.add(*batch);
    return batch;
  }

 private:
  Reader& rows_;
  RowSample& sample_;
};

Schema without_targets(Schema schema) {
  schema.targets.clear();
  return schema;
}

// What is left unsaid is as in training: the model's shape, its negative rate, the names of slots.
Options scoring_options(const Settings& settings, const ModelCard& model) {
  Settings fixed;
  fixed.fill_from(model.options, Option::Role::kFixed);
  const Options trained = model.options.options();
  return settings.options(fixed.options(
      {.input = {.slots = trained.input.slots}, .negative_rate = trained.negative_rate}));
}

}  // namespace

Scoring::Scoring(const std::string& folder, const Settings& settings, Observer& observer,
                 Communicator& ranks)
    : observer_(observer),
      saved_(folder),
      model_(ModelCard::of(saved_, folder)),
      options_(scoring_options(settings, model_)),
      runtime_(options_, ranks),
      table_(local_table(table_to_score(options_), options_, runtime_)),
      sample_(without_targets(schema()), kRowsToProfile, runtime_.allocator()) {
  ranks.require_same(std::array{"the model " + model_.result.kept.digest},
                     "Put it where all of them see the same folder.");
}

Dataset Scoring::open(Communicator& readers) {
  return open_dataset(options_.data, options_.input, runtime_, observer_, readers);
}

void Scoring::run(Reader& source, Stepper::OnStep on_step, Embeddings& through) {
  Replica replica(runtime_.compute(), model_.schema, options_, through, runtime_.ranks(),
                  observer_.stop_token(), runtime_.tracer());
  replica.network.weights().restore(saved_.dense(runtime_.allocator()));
  table_->load(saved_, observer_.stop_token());
  SamplingReader sampled(source, sample_);
  auto reader = runtime_.buffer(sampled);
  reader->start({});
  int64_t rows = 0;
  replica.stepper.score(*reader, [&](const Step& step) {
    on_step(step);
    observer_.rows_done(rows += step.all_rows, step.batch.progress);
  });
  reader.reset();  // its stream has the last copies to trace
  runtime_.close_trace();
}

void Scoring::notice_drift() {
  const Profile found = Profile::of(sample_.batch(0, sample_.size()), schema(), table());
  for (const std::string& sentence : describe_drift(schema(), model_.norms(), found))
    observer_.notice(sentence);
}

}  // namespace spate
