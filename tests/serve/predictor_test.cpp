// The Predictor, beside the predict command on the same rows.

#include "spate/serve/predictor.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <ranges>
#include <set>
#include <thread>

#include "spate/base/random.h"
#include "spate/job/commands.h"
#include "spate/models/model.h"

namespace spate {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;
using testing::ThrowsMessage;

using Texts = std::vector<std::string>;
using Flags = std::map<std::string, Settings::Items>;

Texts parts_of(std::string_view text, char separator) {
  Texts parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(std::string_view(part));
  return parts;
}

auto refuses(const char* words) { return ThrowsMessage<InputError>(HasSubstr(words)); }

// Columns of text.
struct Rows {
  std::map<std::string, Texts> cells;

  static Rows made(int count, uint64_t ids) {
    Rows rows;
    Random random(ids);
    const auto add = [&](const std::string& name, const std::string& text) {
      rows.cells[name].push_back(random.below(8) == 0 ? "" : text);
    };
    for (int row = 0; row < count; ++row) {
      const uint64_t item = random.below(ids);
      Texts history(random.below(5));
      for (std::string& seen : history) seen = fmt::format("i{}", random.below(ids));
      add("user", fmt::format("u{}", random.below(ids)));
      add("item", fmt::format("i{}", item));
      add("history", fmt::to_string(fmt::join(history, "|")));
      add("age", fmt::to_string(random.below(ids)));
      add("price", fmt::format("{:.2f}", random.uniform(-5, 50)));
      add("seen", fmt::format("2024-03-0{} 1{}:00", 1 + random.below(9), random.below(9)));
      rows.cells["clicked"].push_back(fmt::to_string(item % 2));
      rows.cells["watched"].push_back(fmt::to_string(history.size()));
    }
    return rows;
  }

  void write(const std::string& path) const {
    std::ofstream file(path);
    file << fmt::format("{}\n", fmt::join(std::views::keys(cells), ","));
    for (size_t row = 0; row < cells.begin()->second.size(); ++row) {
      Texts line;
      for (const Texts& column : std::views::values(cells)) line.push_back(column[row]);
      file << fmt::format("{}\n", fmt::join(line, ","));
    }
  }
};

// Views of some of those rows.
class Request {
 public:
  explicit Request(const Rows& rows, size_t first = 0, size_t count = SIZE_MAX) {
    for (const auto& [name, texts] : rows.cells) {
      const auto some = std::span(texts).subspan(first, std::min(count, texts.size()));
      columns.push_back({name, views_.emplace_back(some.begin(), some.end())});
    }
  }

  Column& operator[](std::string_view name) {
    return *std::ranges::find(columns, name, &Column::name);
  }

  std::vector<Column> columns;

 private:
  std::vector<std::vector<std::string_view>> views_;
};

class PredictorTest : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  Predictor trained(Flags flags = {}, int threads = 1) {
    flags.insert({{"list", {"history:|"}}, {"share", {"item,history"}}, {"label", {"clicked"}}});
    if (!flags.contains("regress")) flags["ignore"] = {"watched"};
    return trained_on(Rows::made(400, 20), flags, threads);
  }

  Predictor trained_on(const Rows& log, const Flags& flags, int threads = 1) {
    log.write(data);
    Settings settings;
    settings.set("data", {data}).set("out", {model}).set("epochs", {"1"}).set("threads", {"1"});
    settings.set("dim", {"4"}).set("hidden", {"8", "4"});
    for (const auto& [name, items] : flags) settings.set(name, items);
    train(settings, quiet);
    return Predictor(model, threads);
  }

  std::vector<float> predicted() {
    const std::string out = folder / "scores.csv";
    rows.write(data);
    predict(model, Settings(kPredict).set("data", {data}).set("out", {out}), quiet);
    std::ifstream file(out);
    std::vector<float> scores;
    std::string line;
    for (std::getline(file, line); std::getline(file, line);) {
      for (const std::string& score : parts_of(line, ',')) scores.push_back(std::stof(score));
    }
    return scores;
  }

  const std::filesystem::path folder = testing::TempDir() + fmt::format("spate-serve-{}", getpid());
  const std::string data = folder / "rows.csv";
  const std::string model = folder / "model";
  Rows rows = Rows::made(300, 30);  // with IDs that training never saw
  Observer quiet;
};

TEST_F(PredictorTest, GivesTheScoresOfPredictForEveryModel) {
  for (const std::string& name : model_names()) {
    SCOPED_TRACE(name);
    const Predictor predictor = trained({{"model", {name}}, {"negative-rate", {"0.5"}}});
    EXPECT_THAT(predictor.score(Request(rows).columns), Pointwise(FloatNear(1e-6F), predicted()));
  }
}

TEST_F(PredictorTest, GivesEachTargetItsColumn) {
  const Predictor predictor = trained({{"regress", {"watched"}}});
  EXPECT_THAT(predictor.targets(), ElementsAre("clicked", "watched"));
  EXPECT_THAT(predictor.columns(), ElementsAre("age", "history", "item", "price", "seen", "user"));
  EXPECT_THAT(predictor.score(Request(rows).columns), Pointwise(FloatNear(1e-6F), predicted()));
  EXPECT_THAT(predictor.score(Request(rows, 0, 0).columns), ElementsAre());
}

TEST_F(PredictorTest, ManyThreadsScoreRequestsOfAnySizeAtOnce) {
  const Predictor shared = trained({{"model", {"din"}}, {"wide", {"true"}}}, /*threads=*/3);
  const Predictor alone(model);
  std::filesystem::remove_all(model);
  std::vector<std::jthread> threads;
  for (const size_t count : {1, 7, 130, 260}) {
    threads.emplace_back([&, count] {
      for (size_t first = 0; first < 10; ++first) {
        Request request(rows, first, count);
        EXPECT_EQ(shared.score(request.columns), alone.score(request.columns));
        EXPECT_EQ(shared.encode(request.columns).keys, alone.encode(request.columns).keys);
        request["price"].values = request["item"].values;
        if (count > 1) {
          EXPECT_THROW(shared.score(request.columns), InputError);
        }
      }
    });
  }
}

TEST_F(PredictorTest, EachCallSeesOneModelWhileLiveUpdatesAreApplied) {
  Predictor predictor = trained({{"evict-after", {"2"}}, {"evict-every", {"1"}}});
  EXPECT_FALSE(predictor.refresh());
  const Request request(rows, 0, 60);
  std::set<std::vector<float>> models = {predictor.score(request.columns)};
  std::vector<std::set<std::vector<float>>> seen(2);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (auto& own : seen) {
      threads.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) own.insert(predictor.score(request.columns));
      });
    }
    for (uint64_t update = 0; update < 5; ++update) {
      std::array<int, 2> ends{};
      ASSERT_EQ(pipe(ends.data()), 0);
      Rows::made(6, 21 + update).write(fmt::format("/dev/fd/{}", ends[1]));
      const std::string reopened = fmt::format("/dev/fd/{}", ends[0]);
      close(ends[1]);
      Settings live;
      live.set("data", {reopened})
          .set("out", {model})
          .set("follow", {"true"})
          .set("threads", {"1"});
      const std::string digest = train(live, quiet).kept.digest;
      close(ends[0]);

      EXPECT_TRUE(predictor.refresh());
      EXPECT_EQ(predictor.digest(), digest);
      const std::vector<float> loaded_whole = Predictor(model).score(request.columns);
      EXPECT_EQ(predictor.score(request.columns), loaded_whole);
      EXPECT_TRUE(models.insert(loaded_whole).second);
    }
  }
  for (const auto& own : seen) EXPECT_TRUE(std::ranges::includes(models, own));

  const std::vector<float> last = predictor.score(request.columns);
  std::ofstream(model + "/model.json") << "{";
  EXPECT_THAT([&] { predictor.refresh(); }, refuses("is damaged"));
  EXPECT_EQ(predictor.score(request.columns), last);
}

TEST_F(PredictorTest, RecommendsFromItemsAlone) {
  Rows log;
  for (int event = 0; event < 1200; ++event) {
    log.cells["user"].push_back(fmt::format("u{}", event / 3));
    log.cells["item"].push_back(
        fmt::format("{}{}", event / 3 % 2 == 0 ? "a" : "b", event / 6 % 5 + event % 3));
    log.cells["device"].push_back(fmt::format("d{}", event % 5));
  }
  log.write(data);
  Settings settings;
  settings.set("data", {data}).set("out", {model}).set("user", {"user"}).set("item", {"item"});
  train(settings.set("dim", {"8"}).set("negatives", {"16"}).set("threads", {"1"}), quiet);

  const std::array<std::string_view, 3> history = {"a2", "a3", "unheard of"};
  const std::array events = {Column{"item", history}};
  const Recommendations list = Predictor(model).recommend(events, 2);
  EXPECT_THAT(list.items, testing::UnorderedElementsAre("a1", "a4"));
  EXPECT_EQ(list.unknown_events, 1);
  EXPECT_THAT([&] { Predictor(model).score(events); }, refuses("is a recommender"));
}

TEST_F(PredictorTest, AColumnOfOneRowStandsForAll) {
  const Predictor predictor = trained();
  rows.cells["user"].assign(300, "u3");
  rows.cells["history"].assign(300, "i1|i2");
  Request request(rows);
  const std::vector<float> wanted = predictor.score(request.columns);

  const std::array<std::string_view, 2> items = {"i1", "i2"};
  const std::array offsets = {0, 2};
  request["history"] = {"HISTORY", items, offsets};
  request["user"].values = request["user"].values.first(1);
  EXPECT_EQ(predictor.score(request.columns), wanted);
}

TEST_F(PredictorTest, RefusalsNameTheColumnAndTheRow) {
  const Predictor predictor = trained();
  const auto score_with = [&](const Column& changed) {
    return [&, changed] {
      Request request(rows, 0, 3);
      request["price"] = changed;
      predictor.score(request.columns);
    };
  };
  const std::array<std::string_view, 3> prices = {"1", "cheap", "3"};
  const std::array offsets = {0, 2, 1, 3};
  const std::array weights = {1.0F};
  EXPECT_THAT(score_with({"price", prices}), refuses(R"(row 2: column "price" has "cheap")"));
  EXPECT_THAT(score_with({"prize", prices}), refuses(R"(has no column "price")"));
  EXPECT_THAT(score_with({"user", prices}), refuses(R"(has no column "price")"));
  EXPECT_THAT(score_with({"price", std::span(prices).first(2)}), refuses(R"("price" has 2 rows)"));
  EXPECT_THAT(score_with({"price", prices, offsets}), refuses("must rise from 0"));
  EXPECT_THAT(score_with({"price", prices, {}, weights}), refuses("a weight for each value"));
  EXPECT_THAT([&] { predictor.score(std::span<const Column>()); }, refuses("no columns"));
  EXPECT_THAT([&] { Predictor(folder.string()); }, refuses("holds no model"));
  EXPECT_THAT([&] { Predictor(model, 0); }, refuses("at least one thread"));
}

TEST_F(PredictorTest, AListWithNoSeparatorNeedsOffsets) {
  std::ofstream file(data);
  for (int row = 0; row < 50; ++row)
    file << fmt::format("click:{} tag:a tag:b{}\n", row % 2, row % 3);
  file.close();
  train(Settings().set("data", {data}).set("out", {model}).set("format", {"slots"}), quiet);
  const Predictor predictor(model);

  const std::array<std::string_view, 2> tags = {"a", "b1"};
  const std::array offsets = {0, 2};
  const std::array weights = {1.0F, 0.5F};
  EXPECT_EQ(predictor.score({{Column{"tag", tags, offsets}}}).size(), 1);
  EXPECT_THAT([&] { predictor.score({{Column{"tag", tags}}}); }, refuses("with offsets"));
  const Column weighted = {"tag", tags, offsets, weights};
  EXPECT_THAT([&] { predictor.encode({&weighted, 1}); }, refuses("trained without any"));
}

TEST_F(PredictorTest, EncodesRowsAsTheGraphTakesThem) {
  const Predictor predictor = trained({{"list", {"history:|:="}}});
  const Rows two = {{{"age", {"NA", "7"}},
                     {"history", {"i1=9||i2", ""}},
                     {"item", {"i2", ""}},
                     {"price", {" 2.5", ""}},
                     {"seen", {"", "1970-01-02 00:01"}},
                     {"user", {"", "u1"}}}};
  const GraphInputs inputs = predictor.encode(Request(two).columns);
  EXPECT_THAT(inputs.offsets, ElementsAre(0, 0, 2, 3, 3, 4, 4, 4, 5));
  EXPECT_EQ(inputs.keys.at(1), inputs.keys.at(2));  // the two columns share their IDs
  EXPECT_THAT(inputs.weights.value(), ElementsAre(9, 1, 1, 1, 1));
  EXPECT_EQ(inputs.numbers_per_row, 3);
  const auto missing = testing::IsNan();
  EXPECT_THAT(inputs.numbers, ElementsAre(missing, 2.5, missing, 7, missing, 86'460));
}

TEST_F(PredictorTest, GivesTheKeysThatTheDocsList) {
  for (const char* unused : {"history", "price", "seen", "watched"}) rows.cells.erase(unused);
  const Predictor predictor = trained_on(rows, {});
  std::ifstream page(SPATE_SERVING_PAGE);
  int checked = 0;
  // | `column` | kind | `"cell"` | `"spelling"` | `seed` | `key` |
  for (std::string line; std::getline(page, line);) {
    const Texts parts = parts_of(line, '`');
    if (parts.size() != 11 || !parts[3].starts_with('"')) continue;
    Rows one = {{{"age", {""}}, {"item", {""}}, {"user", {""}}}};
    one.cells.at(parts[1]) = {parts[3].substr(1, parts[3].size() - 2)};
    EXPECT_THAT(predictor.encode(Request(one).columns).keys, ElementsAre(std::stoll(parts[9])))
        << line;
    ++checked;
  }
  EXPECT_GE(checked, 10);
}

TEST_F(PredictorTest, JoinsTheSideTableThatTheModelKeeps) {
  Rows items;
  for (int item = 0; item < 25; ++item) {
    items.cells["item"].push_back(fmt::format("i{}", item));
    items.cells["title"].emplace_back(item % 2 == 0 ? "An even one" : "Odd");
    items.cells["image"].push_back(fmt::format("{}.5|{}", item, item % 2));
  }
  const std::string table = folder / "items.csv";
  items.write(table);
  const Predictor predictor = trained(
      {{"join", {table + ":item"}}, {"text", {"title"}}, {"list", {"history:|", "image:|"}}});
  std::filesystem::remove(table);
  EXPECT_THAT(predictor.columns(),
              testing::UnorderedElementsAre("user", "item", "history", "age", "price", "seen"));
  EXPECT_THAT(predictor.score(Request(rows).columns), Pointwise(FloatNear(1e-6F), predicted()));
  EXPECT_THAT(predictor.embeddings("title", std::array<std::string_view, 1>{"EVEN"}), Each(Not(0)));
}

TEST_F(PredictorTest, TakesFreeTextAndVectors) {
  for (size_t row = 0; row < 300; ++row) {
    rows.cells["query"].push_back(fmt::format("Red shoes: size {}", row % 9));
    rows.cells["image"].push_back(fmt::format("[{}.5 {}]", row % 7, row % 2));
  }
  const Predictor predictor = trained_on(rows, {{"text", {"query"}}, {"ignore", {"watched"}}});
  Request request(rows);
  EXPECT_THAT(predictor.score(request.columns), Pointwise(FloatNear(1e-6F), predicted()));

  const std::array<std::string_view, 1> broken = {"caf\xE9"};
  request["query"].values = broken;
  EXPECT_THAT([&] { predictor.score(request.columns); }, refuses("not UTF-8"));
}

TEST_F(PredictorTest, GivesTheVectorsOfIds) {
  const Predictor predictor = trained();
  const auto vector_of = [&](std::string_view column, std::string_view id) {
    const std::array<std::string_view, 2> ids = {"1", id};
    const std::vector<float> both = predictor.embeddings(column, ids);
    return std::vector(both.begin() + predictor.dim(), both.end());
  };
  EXPECT_THAT(vector_of("item", "i99"), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(vector_of("item", "i1"), Each(Not(0)));
  EXPECT_NE(vector_of("item", "i1"), vector_of("item", "i2"));
  EXPECT_EQ(vector_of("item", "i1"), vector_of("history", " i1"));
  EXPECT_THAT(vector_of("age", "7"), Each(Not(0)));
  EXPECT_EQ(vector_of("age", "7"), vector_of("age", "7e0"));
  EXPECT_THAT([&] { vector_of("age", "old"); }, refuses("holds integers"));
  EXPECT_THAT([&] { vector_of("usr", "u1"); }, refuses(R"(Did you mean "user")"));
  EXPECT_THAT([&] { trained({{"model", {"lr"}}}).embeddings("user", {}); }, refuses("no vectors"));
}

}  // namespace
}  // namespace spate
