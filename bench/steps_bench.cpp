// The rate of training steps alone: the batches of one pass are made first, and then trained on.
//
//   steps_bench FILE [--OPTION VALUE]...     with the options of spate train

#include <fmt/format.h>

#include <deque>
#include <iostream>

#include "spate/embedding/table.h"
#include "spate/job/run/run_context.h"

namespace {

using namespace spate;

class ReadBeforehand final : public Reader {
 public:
  explicit ReadBeforehand(Reader& source) {
    source.start({});
    while (std::optional<Batch> batch = source.next()) batches_.push_back(*std::move(batch));
  }

  void start(Position /*from*/) override {}
  std::optional<Batch> next() override {
    if (batches_.empty()) return std::nullopt;
    Batch batch = std::move(batches_.front());
    batches_.pop_front();
    return batch;
  }

 private:
  std::deque<Batch> batches_;
};

double rows_per_second(const Settings& settings) {
  Observer silent;
  RunContext run(settings, silent, alone());
  run.make_plan({.schema = run.data.infer_schema()});
  const Plan& plan = *run.plan;
  const Schema& schema = plan.card.schema;
  Runtime& runtime = run.runtime;
  Table table(plan.recipe.table, runtime.allocator(), runtime.pool());
  Network network = plan.recipe.network(runtime.compute());
  RankGroup group;
  Stepper stepper(network, table, group, runtime.step_options(plan.recipe, {}), runtime.tracer());
  Optimizer optimizer(runtime.compute(), network.root(), network.weights(), plan.recipe.optimizer);
  ReadBeforehand batches(*run.data.training_rows(schema, plan.order));

  double rows = 0;
  const Clock::time_point start = Clock::now();
  stepper.train(batches, optimizer, 0, Stepper::kEveryStep,
                [&](const Step& step) { rows += static_cast<double>(step.all_rows); });
  return rows / seconds_since(start);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc % 2 != 0) throw InputError("usage: steps_bench FILE [--OPTION VALUE]...");
  Settings settings;
  settings.set("data", {argv[1]}).set("out", {"nowhere"}).set("valid", {"none"});
  for (int i = 2; i < argc; i += 2) {
    const std::string_view flag = argv[i];
    settings.set_typed(flag.substr(flag.starts_with("--") ? 2 : 0), {argv[i + 1]});
  }
  fmt::println(R"({{"step_rows_per_second": {:.0f}}})", rows_per_second(settings));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
