// A step that is split among the cores, with its first layer taken by key, against the same step in
// one piece and by the portable kernels, which is how the simulated device runs it.

#include "spate/train/sliced_step.h"

#include <map>

#include "tests/train/toy.h"

namespace spate::test {
namespace {

// Vectors that are long enough, and IDs that repeat enough, for products by key.
ToyOptions in_slices(const std::string& model, bool lists) {
  ToyOptions options = {.model = model,
                        .log = {.batches = 3, .batch_size = 200, .ids = 9, .lists = lists},
                        .shape = {.dim = 8, .hidden = {.widths = {9, 4}, .dropout = 0.25F}}};
  // Adam would blow the rounding of a gradient near zero up to a whole step.
  options.optimizer = {.rule = OptimizerOptions::Rule::kMomentum, .rate = 0.1F, .batch_size = 200};
  options.optimizer.weight_decay = 0.01F;
  return options;
}

std::vector<float> weights_on(std::unique_ptr<Backend> backend, int threads,
                              const ToyOptions& options) {
  Rig rig(std::move(backend), {.fill = true}, threads);
  return Toy(rig, options).train().weights();
}

TEST(SlicedStepTest, EveryModelGivesTheWeightsOfAStepInOnePiece) {
  for (const std::string& model : model_names()) {
    for (const bool lists : {false, true}) {
      ToyOptions options = in_slices(model, lists);
      options.shape.members = lists ? 1 : 2;
      options.shape.wide = lists;
      options.log.shared_ids = !lists;
      if (model == "din") options.shape.histories = {{.list = 0, .candidate = 1}};
      options.log.history = model == "din";
      const std::vector<float> expected = weights_on(open_sim({}, {.jitter = {}}), 1, options);
      for (const int threads : {1, 3}) {
        EXPECT_THAT(weights_on(open_cpu(), threads, options),
                    testing::Pointwise(testing::FloatNear(2e-5F), expected))
            << model << (lists ? " with lists" : "") << " on " << threads << " threads";
      }
    }
  }
}

TEST(SlicedStepTest, SixteenThreadsGiveTheSameBitsEachTime) {
  ToyOptions options = in_slices("deepfm", false);
  options.log = {.batches = 3, .batch_size = 1100, .ids = 500};
  ASSERT_EQ(count_slices(options.log.batch_size, 16), 16);
  const std::vector<float> first = weights_on(open_cpu(), 16, options);
  for (int run = 0; run < 3; ++run) EXPECT_EQ(weights_on(open_cpu(), 16, options), first);
}

// Counts what the slices launch.
class CountingCpu final : public Kernels, Cores {
 public:
  explicit CountingCpu(Kernels& cpu) : cpu_(cpu) {}

  void launch(const Kernel& kernel) override {
    ++launched[std::visit([](const auto& work) { return work.kName; }, kernel)];
    cpu_.launch(kernel);
  }
  bool has_bf16() const override { return bf16; }
  const Cores* cores() const override { return this; }

  bool bf16 = false;
  std::map<std::string_view, int> launched;

 private:
  struct Same final : Kernels {
    explicit Same(CountingCpu& counter) : all(counter) {}
    void launch(const Kernel& kernel) override { all.launch(kernel); }
    bool has_bf16() const override { return all.bf16; }
    CountingCpu& all;
  };

  TaskPool& pool() const override { return cpu_.cores()->pool(); }
  std::unique_ptr<Kernels> one_core(Allocator& /*scratch*/) const override {
    return std::make_unique<Same>(*self_);
  }

  Kernels& cpu_;
  CountingCpu* self_ = this;
};

TEST(SlicedStepTest, AProductGoesByKeyOnlyWhereThatIsLessWork) {
  const auto products_by_key = [](const std::string& model, int64_t ids, bool bf16) {
    Rig rig(open_cpu(), {}, 1);
    CountingCpu cpu(rig.kernels());
    cpu.bf16 = bf16;
    ToyOptions options = {.model = model,
                          .log = {.batches = 1, .batch_size = 100, .ids = ids},
                          .shape = {.dim = 16, .hidden = {{96}}, .experts = 3, .members = 2},
                          .stepper = {.precision = Precision::kBf16},
                          .kernels = &cpu};
    Toy(rig, options).train();
    EXPECT_EQ(cpu.launched["pooled matmul"], cpu.launched["pooled matmul gradient"]);
    return cpu.launched["pooled matmul"];
  };
  EXPECT_EQ(products_by_key("deepfm", 60, false), 2);
  EXPECT_EQ(products_by_key("mmoe", 60, false), 2 * (3 + 1));
  EXPECT_EQ(products_by_key("deepfm", 1'000'000, false), 0);
  EXPECT_EQ(products_by_key("deepfm", 60, true), 0);
  EXPECT_EQ(products_by_key("deepfm", 5, true), 2);
}

TEST(SlicedStepTest, AWatcherSeesTheValuesOfTheWholeStepAndChangesNothing) {
  const ToyOptions options = in_slices("deepfm", true);
  const auto watch = [&](std::unique_ptr<Backend> backend, std::vector<float>& weights) {
    Rig rig(std::move(backend), {}, 3);
    Toy toy(rig, options);
    toy.stepper.show_scopes();
    std::map<std::string, std::vector<float>> seen;
    toy.train({.after_step = [&](const Step& step, const Progress&) {
      for (const std::string& name : step.scope->names()) {
        const Tensor value = step.scope->fetch(name);
        seen[name].assign(value.host<float>().begin(), value.host<float>().end());
      }
    }});
    weights = toy.weights();
    return seen;
  };
  std::vector<float> weights;
  const auto expected = watch(open_sim({}, {.jitter = {}}), weights);
  auto found = watch(open_cpu(), weights);
  EXPECT_EQ(weights, weights_on(open_cpu(), 3, options));
  for (const char* name : {"rows@grad", "vectors", "vectors@grad", "hidden1/weight@grad"})
    EXPECT_TRUE(expected.contains(name)) << name;
  EXPECT_EQ(found.size(), expected.size());
  for (const auto& [name, values] : expected)
    EXPECT_THAT(found[name], testing::Pointwise(testing::FloatNear(1e-4F), values)) << name;
}

TEST(SlicedStepTest, SlicesStayWithinThePoolsLimitAndGiveAllMemoryBack) {
  const auto train = [](Rig& rig) {
    ToyOptions options = in_slices("deepfm", false);
    options.log.batch_size = 1024;
    Toy(rig, options).train();
  };
  Rig tight(open_cpu(), {.limit_mib = 8}, 16);
  EXPECT_THAT([&] { train(tight); },
              testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("Raise --pool-limit")));
  Rig roomy(open_cpu(), {.limit_mib = 64}, 16);
  train(roomy);
  EXPECT_EQ(tight.allocator().used(Place::host()), 0);
  EXPECT_EQ(roomy.allocator().used(Place::host()), 0);
}

TEST(CountSlicesTest, EveryThreadGetsAsManyUnlessTheyWouldBeShort) {
  EXPECT_EQ(count_slices(1, 8), 1);
  EXPECT_EQ(count_slices(256, 64), 4);
  EXPECT_EQ(count_slices(1024, 2), 2);
  EXPECT_EQ(count_slices(1025, 2), 4);
  EXPECT_EQ(count_slices(16'384, 64), 64);
  EXPECT_EQ(count_slices(1 << 20, 2), 8);
}

}  // namespace
}  // namespace spate::test
