// What columns are taken for, and how their values are encoded.

#include <nlohmann/json.hpp>

#include <cmath>

#include "spate/io/input/encode/number_coder.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

using testing::ElementsAre;
using Kind = SchemaColumn::Kind;
using Inference = Files;
using Encoding = Files;

TEST_F(Inference, TellsTheKindsOfColumnApart) {
  const Schema schema =
      infer(table("label,city,price,count,zip,hex,huge,day,at,event_time", 50, [](int64_t i) {
        return fmt::format(
            "{0},c{1},{1}.5,{1},0{1},{1}e0922f,1844674407370955161{0},2024-03-1{0},"
            "2024-03-15 1{0}:00,17105130{1:02}",
            i % 2, i);
      }));
  std::vector<Kind> kinds;
  kinds.reserve(schema.columns.size());
  for (const SchemaColumn& column : schema.columns) kinds.push_back(column.kind);
  EXPECT_THAT(kinds,
              ElementsAre(Kind::kLabel, Kind::kId, Kind::kNumber, Kind::kInteger, Kind::kId,
                          Kind::kId, Kind::kId, Kind::kDate, Kind::kTimestamp, Kind::kTimestamp));
  EXPECT_EQ(schema.fields(), 12);
  EXPECT_EQ(schema.numbers(), 2);
  EXPECT_EQ(schema.targets[0].mean, 0.5);
  EXPECT_THAT(schema.describe(), says("50.0% positive", "price", "50 distinct", "timestamp"));
}

TEST_F(Inference, FlagsOverrideIt) {
  const std::string text = "y,a,b,c,w\nhit,1.5,007,x,2\nmiss,2.5,008,y,0.5\n";
  InputOptions options{.label = {"Y"},
                       .positive = {"Hit"},
                       .weight = "w",
                       .numeric = {"b"},
                       .categorical = {"a"},
                       .ignore = {"c"},
                       .numbers = "plain"};
  EXPECT_THAT(read(text, options), ElementsAre(Row{{{{expected_key("a", "1.5")}}}, {-1}, 1, 2},
                                               Row{{{{expected_key("a", "2.5")}}}, {1}, 0, 0.5}));
  options.ignore = {"a"};
  EXPECT_THAT(refusal(text, options), says("both --ignore and --categorical"));
}

TEST_F(Inference, SamplesFromEndToEnd) {
  const Schema schema = infer(table(
      "label,x", 100'000, [](int64_t i) { return fmt::format("{},{}", i == 99'999 ? 1 : 0, i); }));
  EXPECT_LE(schema.sampled_rows, 35'000);
  EXPECT_GT(schema.targets[0].mean, 0);
  const std::vector<double>& edges = schema.columns[1].scales[0].edges;
  EXPECT_NEAR(edges[edges.size() / 2], 50'000, 5'000);
}

TEST_F(Inference, FlagsAColumnThatIsDistinctInEveryRow) {
  const Schema schema = infer(table("label,impression,user", 500, [](int64_t i) {
    return fmt::format("{},i{},u{}", i % 2, i, i % 300);
  }));
  EXPECT_TRUE(schema.spaces()[0].per_row);
  EXPECT_FALSE(schema.spaces()[1].per_row);
  EXPECT_THAT(notices, ElementsAre(says("\"impression\"", "twice")));
}

TEST_F(Inference, SaysWhenAColumnMayBeMeantOtherwise) {
  infer("label,a,b,c\n1,1,,x|y\n0,2,,y|z\n0,many,,x\n");
  EXPECT_THAT(notices, ElementsAre(says("\"a\"", "\"many\"", "--numeric"), says("\"b\" is empty"),
                                   says("\"c\"", "--list")));
}

TEST_F(Inference, AsksForTheOrderOfDatesOnlyIfNoneShowsIt) {
  const std::string text = "label,day\n1,01/02/2024\n0,03/02/2024\n";
  EXPECT_THAT(refusal(text), says("\"day\"", "--date-order"));
  const Rows iso = read("label,day\n1,2024-02-01\n0,2024-02-03\n");
  EXPECT_EQ(read(text, {.date_order = "dmy"}), iso);
  EXPECT_EQ(read(text + "0,13/02/2024\n")[1], iso[1]);
}

TEST_F(Inference, ASchemaSurvivesJsonAndAnImpossibleOneIsRefused) {
  const Schema schema =
      infer("label,x,tags,day\n1,0.1,a=2|b=1,2024-01-02\n0,7e30,b=3,\n", {.list = {"tags:|:="}});
  const nlohmann::json json = nlohmann::json::parse(nlohmann::json(schema).dump());
  EXPECT_EQ(json.get<Schema>(), schema);

  using Pointer = nlohmann::json::json_pointer;
  for (const auto& [where, value] : std::initializer_list<std::pair<const char*, nlohmann::json>>{
           {"/columns", nlohmann::json::array()},
           {"/columns/1/kind", "id"},
           {"/columns/2/kind", "integer"},
           {"/columns/2/kind", "colour"},
           {"/positive", 3},
           {"/columns/1/scales/0/deviation", 0},
           {"/columns/1/scales/0/edges", {2, 1}},
           {"/columns/2/mean_length", 1e300}}) {
    nlohmann::json damaged = json;
    damaged[Pointer(where)] = value;
    EXPECT_THROW(std::ignore = damaged.get<Schema>(), InputError) << where;
  }
}

TEST_F(Encoding, LargeAndUnsignedIdsEachGetTheirOwnKey) {
  const std::vector<std::string> ids = {"0",
                                        "16777216",
                                        "16777217",
                                        "9007199254740992",
                                        "9007199254740993",
                                        "9223372036854775808",
                                        "18446744073709551615",
                                        "7",
                                        "007"};
  const std::string text =
      table("label,id", std::ssize(ids), [&](int64_t i) { return "1," + ids[i]; });
  // Whether the sample showed them, or showed only small integers.
  for (const Schema& schema : {infer(text), infer("label,id\n1,1\n0,2\n")}) {
    const Rows rows = read(text, schema);
    for (size_t i = 0; i < ids.size(); ++i) {
      EXPECT_EQ(rows[i].cells.back(), Cell{{expected_key("id", ids[i])}});
    }
  }
}

TEST_F(Encoding, EverySpellingOfAnIntegerIsOneValue) {
  const Schema schema =
      infer(table("label,n", 2000, [](int64_t i) { return fmt::format("1,{}", i); }));
  const auto spelt = [&](std::string_view pattern) {
    return read(
        table("label,n", 1200, [&](int64_t i) { return fmt::format(fmt::runtime(pattern), i); }),
        schema);
  };
  const Rows plain = spelt("1,{}");
  for (const char* pattern : {"1,{}.0", "1, {} ", "1,{}e0", "1,+{}"}) {
    EXPECT_EQ(spelt(pattern), plain) << pattern;
  }
  EXPECT_EQ(read("label,n\n1,\"1,100\"\n", schema, {.decimal = "point"})[0], plain[1100]);
}

TEST_F(Encoding, WildNumbersComeOutTameAndInOrder) {
  const Rows rows =
      read("label,x\n1,-inf\n0,-1e9\n1,-2\n0,0\n1,1e-300\n0,3.5\n1,1e9\n0,1e308\n1,\n0,NA\n");
  for (size_t i = 0; i < 8; ++i) {
    EXPECT_LE(std::abs(rows[i].numbers[0]), 8);
    EXPECT_LE(rows[i == 0 ? 0 : i - 1].numbers[0], rows[i].numbers[0]);
    EXPECT_NE(rows[i].cells, rows[8].cells) << "a missing value has a bucket of its own";
  }
  EXPECT_EQ(rows[8].numbers[0], 0);
  EXPECT_EQ(rows[8].cells, rows[9].cells);
}

TEST_F(Encoding, ABucketIsTheNumberOfEdgesBelow) {
  NumberScale scale;
  for (int edges = 0; edges < 34; scale.edges.push_back(edges++)) {
    for (int value = -1; value <= edges; ++value) {
      EXPECT_EQ(input::bucket_of(value, scale), std::max(value, 0));
    }
  }
}

TEST_F(Encoding, EveryUsualPairOfLabelsGivesTheSameRows) {
  const Rows rows = read("label,a\n1,x\n0,y\n");
  EXPECT_EQ(rows[0].label, 1);
  EXPECT_EQ(rows[1].label, 0);
  for (const auto& [yes, no] :
       {std::pair{"+1", "-1"}, {"1.0", "0.0"}, {"TRUE", "False"}, {"Yes", "no"}}) {
    EXPECT_EQ(read(fmt::format("label,a\n{},x\n{},y\n", yes, no)), rows) << yes;
  }
}

TEST_F(Encoding, TimesBecomeAWeekdayAndAnHour) {
  const Rows rows = read("label,at\n1,2024-03-15 14:30\n0,2024-03-22 09:00\n0,2024-03-16 14:05\n");
  EXPECT_EQ(rows[0].cells[0], rows[1].cells[0]);
  EXPECT_NE(rows[0].cells[1], rows[1].cells[1]);
  EXPECT_NE(rows[0].cells[0], rows[2].cells[0]);
  EXPECT_EQ(rows[0].cells[1], rows[2].cells[1]);
}

TEST_F(Encoding, ListsArePooledByMeanOrSum) {
  const auto key = [](const char* text) { return expected_key("tags", text); };
  const std::string text = "label,tags,user\n1,a|b,u\n0,,u\n1,\"['b' | 'a']\",u\n";
  const Rows rows = read(text, {.list = {"tags:|"}});
  EXPECT_THAT(rows[0].cells, ElementsAre(Cell{{key("a"), 0.5}, {key("b"), 0.5}},
                                         Cell{{expected_key("user", "u")}}));
  EXPECT_EQ(rows[1].cells[0], Cell{{key("")}});
  EXPECT_EQ(rows[2].cells[0], (Cell{{key("b"), 0.5}, {key("a"), 0.5}}));
  EXPECT_EQ(read(text, {.list = {"tags:|"}, .pooling = "sum"})[0].cells[0],
            (Cell{{key("a")}, {key("b")}}));

  const std::string weighted = "label,tags\n1,a:3|b\n0,a:1e9\n";
  EXPECT_EQ(read(weighted, {.list = {"tags:|::"}})[0].cells[0], (Cell{{key("a"), 3}, {key("b")}}));
  EXPECT_LT(read(weighted, {.list = {"tags:|::"}})[1].cells[0][0].weight, 100);
  EXPECT_EQ(read(weighted, {.list = {"tags:|::"}, .pooling = "mean"})[0].cells[0],
            (Cell{{key("a"), 0.75}, {key("b"), 0.25}}));
}

TEST_F(Encoding, AListThatIsNamedNumericIsSoManyNumbers) {
  const InputOptions options{.numeric = {"v"}, .numbers = "plain", .list = {"v: "}};
  const std::string text = "label,v\n1,0.5 20.5\n0,\n0,1.5 10.5\n";
  EXPECT_EQ(read(text, options),
            read("label,a,b\n1,0.5,20.5\n0,,\n0,1.5,10.5\n", {.numbers = "plain"}));
  EXPECT_EQ(infer(text, {.numeric = {"v"}, .list = {"v: "}}).fields(), 2);
  EXPECT_THAT(refusal("label,v\n1,1 2 3\n", infer(text, options)), says("line 2", "3 values"));
  EXPECT_THAT(refusal(text + "1,1 2 3\n", options), says("\"v\"", "one length"));
}

TEST_F(Inference, SaysWhenANumberMayBeAListOfIds) {
  infer("label,seen\n1,101 205 330\n0,417\n");
  EXPECT_THAT(notices, ElementsAre(says("\"101 205 330\"", "--list")));
}

TEST_F(Encoding, SecondsSince1970MayBeOldOrZero) {
  EXPECT_EQ(read("label,time\n1,964070024\n0,0\n0,1710513000\n"),
            read("label,time\n1,2000-07-20 05:13:44\n0,\n0,2024-03-15 14:30\n"));
  EXPECT_EQ(read("label,time\n1,202403151430\n0,202403161531\n"),
            read("label,time\n1,2024-03-15 14:30\n0,2024-03-16 15:31\n"));
}

TEST_F(Inference, AContinuedSchemaTakesTheFlagsThatNameColumns) {
  const std::string text = "label,bought,user,w\n1,hit,a|b,2\n0,miss,b,6\n";
  const Schema stored = infer(text, {.ignore = {"bought", "w"}});
  const auto continued = [&](const InputOptions& options) {
    return open(path_of("data"), options).continue_schema(stored);
  };
  EXPECT_EQ(continued({}), stored);
  EXPECT_THAT(refusal_of([&] { continued({.label = {"user"}}); }), says("--label", "a feature"));
  EXPECT_THAT(refusal_of([&] { continued({.weight = "label"}); }), says("--weight", "its label"));
  EXPECT_THAT(refusal_of([&] { continued({.list = {"usr:|"}}); }), says("Did you mean \"user\""));

  const InputOptions options{.label = {"bought"},
                             .positive = {"hit"},
                             .negative = {"miss"},
                             .weight = "w",
                             .list = {"user:|"}};
  const Schema schema = continued(options);
  EXPECT_EQ(schema.columns[0].kind, Kind::kIgnored);
  EXPECT_EQ(schema.mean_weight, 4);
  EXPECT_EQ(read(text, schema), read(text, stored, options));
}

}  // namespace
}  // namespace spate
