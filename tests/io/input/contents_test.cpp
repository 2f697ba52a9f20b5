// How input is known again by its rows, and what is left when those are left out.

#include <arrow/c/bridge.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <fstream>
#include <ranges>
#include <thread>

#include "spate/io/input/frame.h"
#include "tests/comm/ranks.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class Marks : public Files {
 protected:
  static std::string log(int64_t first, int64_t end, std::string_view header = "label,n,user") {
    return table(header, end - first, [&](int64_t i) {
      return fmt::format("{},{},u{}", (first + i) % 2, first + i, (first + i) % 700);
    });
  }

  static std::vector<JsonColumn> columns(int64_t first, int64_t end, int64_t corrected = -1) {
    const auto column = [&](auto value) {
      const Numbers numbers = counting(first, end);
      return fmt::format("[{}]", fmt::join(numbers | std::views::transform(value), ","));
    };
    return {
        {"label", arrow::boolean(), column([=](int64_t i) { return i % 2 || i == corrected; })},
        {"n", arrow::int64(), column(std::identity())},
        {"user", arrow::utf8(), column([](int64_t i) { return fmt::format("\"u{}\"", i % 9); })}};
  }

  Contents contents_of(std::string_view bytes) { return *open(write("data", bytes)).contents(); }

  Dataset knowing(const std::string& path, std::set<uint64_t> marks) {
    Dataset data = open(path, options);
    data.look_for(std::move(marks));
    return data;
  }

  const InputOptions options{.weight = "n"};
  const Schema schema = infer(log(0, 3000), options);
};

TEST_F(Marks, FollowTheRowsAlone) {
  const Contents whole = contents_of(log(0, 3000));
  EXPECT_EQ(whole.rows, 3000);
  EXPECT_EQ(whole.files, std::vector{whole.all});
  EXPECT_EQ(contents_of(compressed(replaced(log(0, 3000), "\n", "\r\n\r\n"), "gzip")), whole);
  EXPECT_NE(contents_of(replaced(log(0, 3000), "\n1,1501,", "\n0,1501,")).all, whole.all);

  write("cut/a", log(1700, 3000));
  write("cut/b", log(0, 0));
  write("cut/c", log(0, 1700));
  const Contents cut = *open(path_of("cut")).contents();
  EXPECT_EQ(cut.all, whole.all);
  EXPECT_THAT(cut.files, testing::ElementsAre(contents_of(log(1700, 3000)).all,
                                              contents_of(log(0, 1700)).all));
}

TEST_F(Marks, OfParquetFollowItsValuesAndNotItsFooter) {
  const std::string first = parquet_of(columns(0, 3000));
  const std::string corrected = parquet_of(columns(0, 3000, 1500));
  ASSERT_EQ(open(write("a", first)).fingerprint(), open(write("b", corrected)).fingerprint());
  EXPECT_NE(contents_of(corrected).all, contents_of(first).all);

  std::vector<JsonColumn> rewritten = columns(0, 3000);
  rewritten[1].type = arrow::int32();
  rewritten[2].type = arrow::dictionary(arrow::int32(), arrow::utf8());
  std::ranges::reverse(rewritten);
  EXPECT_EQ(contents_of(parquet_of(rewritten, 700)), contents_of(first));
}

TEST_F(Marks, OfParquetSeeIntoListsAndKeepCellsInTheirRows) {
  const auto mark = [&](const std::string& tags, const std::string& prices) {
    return contents_of(parquet_of({{"tags", arrow::list(arrow::utf8()), tags},
                                   {"price", arrow::float64(), prices}}))
        .all;
  };
  const std::set marks = {
      mark(R"([["a", "b"], ["c"]])", "[1, 0]"), mark(R"([["a"], ["b", "c"]])", "[1, 0]"),
      mark(R"([["a", "b"], ["c"]])", "[0, 1]"), mark(R"([["a", "b"], ["c"]])", "[1, null]")};
  EXPECT_EQ(marks.size(), 4);
  EXPECT_TRUE(marks.contains(mark(R"([["c"], ["a", "b"]])", "[0, 1]")));
}

TEST_F(Marks, OfATableAreThoseOfItsParquet) {
  const auto rows = arrow_table(columns(0, 3000));
  const auto batches = std::make_shared<arrow::TableBatchReader>(rows);
  batches->set_chunksize(700);
  ArrowArrayStream stream;
  ASSERT_TRUE(arrow::ExportRecordBatchReader(batches, &stream).ok());
  EXPECT_EQ(open("frame", {.frames = {{"frame", gather_frame(stream, "frame")}}}).contents(),
            contents_of(parquet_of(columns(0, 3000))));
}

TEST_F(Marks, OfAPipeComeAtItsEnd) {
  const std::string text = log(0, 40'000);
  const Contents expected = contents_of(text);
  ASSERT_EQ(mkfifo(path_of("pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { std::ofstream(path_of("pipe")) << text; });
  Dataset data = knowing(path_of("pipe"), {expected.all});
  const Numbers sampled = numbers_of(*data.sample_rows(schema, 1000));
  EXPECT_EQ(sampled, counting(0, 32'768));
  EXPECT_EQ(data.contents(), std::nullopt);
  EXPECT_EQ(data.known().rows, 0);

  EXPECT_EQ(numbers_of(*data.training_rows(schema, {.shuffle = false})), counting(0, 40'000));
  EXPECT_EQ(data.contents(), expected);
  EXPECT_EQ(data.known(), expected);
  EXPECT_EQ(numbers_of(*data.sample_rows(schema, 1000)), sampled);
}

TEST_F(Marks, KnownFilesAndStartsAreLeftOutAsIfTheyWereNotThere) {
  const std::string parquet = parquet_of(columns(9000, 11'000), 900);
  const std::set marks = {contents_of(log(0, 700)).all, contents_of(log(0, 1500)).all,
                          contents_of(log(4000, 5000)).all, contents_of(log(5000, 6100)).all,
                          contents_of(parquet).all};
  write("all/a", log(0, 4000));
  write("all/b", log(4000, 5000));
  write("all/c", compressed(log(5000, 9000), "gzip"));
  write("all/d", parquet);
  write("all/e", log(11'000, 11'500));
  write("new/a", log(1500, 4000));
  write("new/c", compressed(log(6100, 9000), "gzip"));
  write("new/e", log(11'000, 11'500));

  Dataset data = knowing(path_of("all"), marks);
  const Schema trained = [&] {
    Schema other = schema;
    other.positive.emplace_back("true");
    other.negative.emplace_back("false");
    return data.continue_schema(other);
  }();
  const TrainingOrder order{.batch_size = 100, .seed = 4, .hold_out = true};
  const auto before = std::pair(data.contents(), data.fingerprint());
  EXPECT_GT(numbers_of(*data.held_out_rows(trained, order)).size(), 1000);
  EXPECT_EQ(data.known().rows, 1500 + 1000 + 1100 + 2000);

  data.leave_out_known();
  Dataset rest = open(path_of("new"), options);
  EXPECT_EQ(data.rows(), 5900);
  EXPECT_EQ(std::pair(data.contents(), data.fingerprint()), before);
  EXPECT_EQ(numbers_of(*data.training_rows(trained, order)),
            numbers_of(*rest.training_rows(trained, order)));
  EXPECT_EQ(numbers_of(*data.held_out_rows(trained, order)),
            numbers_of(*rest.held_out_rows(trained, order)));
  const Numbers in_order = numbers_of(*rest.labelled_rows(trained, 100));
  EXPECT_EQ(numbers_of(*data.labelled_rows(trained, 100)), in_order);
  EXPECT_EQ(numbers_of(*data.sample_rows(trained, 100)), in_order);

  test::on_threads(3, [&](Communicator& ranks) {
    TaskPool own(1);
    Dataset shared({path_of("all")}, options, allocator, own, {}, {}, nullptr, ranks);
    shared.look_for(marks);
    EXPECT_EQ(shared.contents(), before.first);
    shared.leave_out_known();
    EXPECT_EQ(numbers_of(*shared.sample_rows(trained, 100)), in_order);
    EXPECT_EQ(ascending(gathered(numbers_of(*shared.training_rows(trained, {})), ranks)), in_order);
  });
}

TEST_F(Marks, ASketchTellsHowMuchOfAnotherInputThisOneHas) {
  const Signature earlier = open(write("earlier", log(0, 20'000))).sketch().signature();
  const auto share_in = [&](int64_t first, int64_t end) {
    return open(write("later", log(first, end))).sketch().share_of(earlier);
  };
  EXPECT_EQ(share_in(0, 100'000), 1);
  EXPECT_NEAR(share_in(10'000, 30'000), 0.5, 0.3);
  EXPECT_EQ(share_in(20'000, 40'000), 0);
}

TEST_F(Marks, TheSameRowsInOtherFilesAreAllKnown) {
  write("cut/a", log(1700, 3000));
  write("cut/b", log(0, 1700));
  Dataset data = knowing(path_of("cut"), {contents_of(log(0, 3000)).all});
  EXPECT_EQ(data.known(), data.contents());
  data.leave_out_known();
  EXPECT_EQ(data.rows(), 0);
  EXPECT_THAT(refusal_of([&] { data.training_rows(schema, {}); }), says("trained on every row"));
}

TEST_F(Marks, ErrorsKeepTheirLinesAfterAKnownStart) {
  const std::string text = replaced(log(0, 4000), "\n1,3001,", "\nmaybe,3001,");
  for (const std::string& bytes : {text, compressed(text, "zstd")}) {
    Dataset data = knowing(write("grown", bytes), {contents_of(log(0, 1500)).all});
    data.leave_out_known();
    EXPECT_EQ(data.rows(), 2500);
    EXPECT_THAT(refusal_of([&] { rows_of(*data.training_rows(schema, {})); }), says("line 3003"));
  }
}

TEST_F(Marks, AStoredSchemaSaysThatTheFirstLineIsARow) {
  Dataset first = open(write("first", log(0, 1500, "")), {.no_header = true, .label = {"c1"}});
  const Schema stored = first.infer_schema();
  Dataset later = open(write("later", log(0, 2000, "")));
  later.look_for({first.contents()->all});
  later.continue_schema(stored);
  later.fingerprint();  // surveys it without that schema
  EXPECT_EQ(later.known().rows, 1500);
}

TEST_F(Marks, ASampleIsSpreadOverALargeInputAndRepeats) {
  Dataset data = open(write("large", log(0, 200'000)), options);
  const Numbers sampled = numbers_of(*data.sample_rows(schema, 4096));
  EXPECT_NEAR(static_cast<double>(sampled.size()), 50'000, 2000);
  EXPECT_NEAR(static_cast<double>(sampled[sampled.size() / 2]), 100'000, 5000);
  EXPECT_EQ(sampled.back(), 199'999);
  EXPECT_EQ(numbers_of(*data.sample_rows(schema, 1000)), sampled);
}

TEST_F(Marks, MissingSharesCountWordsByTheKindOfColumn) {
  const Schema trained = infer("label,price,city,shop,gone\n1,1.5,a,b,c\n0,2.5,d,e,f\n");
  Dataset data = open(write("night",
                            "label,price,city,shop\n1,NaN,NULL,NULL\n0,,,null\n"
                            "1,3,NA,\n0,4,x,NULL\n"));
  const std::map<std::string, double> expected = {
      {"price", 0.5}, {"city", 0.5}, {"shop", 1}, {"gone", 1}};
  EXPECT_EQ(data.missing_shares(trained), expected);
}

}  // namespace
}  // namespace spate
