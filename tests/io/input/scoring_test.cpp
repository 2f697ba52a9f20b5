// Rows to score line up with the input.

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "spate/data/batch.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class Scoring : public Files {
 protected:
  const Schema schema = infer("label,user,price,w\n1,a,1.5,1\n0,b,2.5,1\n", {.weight = "w"});
};

TEST_F(Scoring, EveryRowComesInOrderWithoutALabel) {
  for (const int64_t count : {1, 99, 100, 101, 20'000}) {
    const std::string text =
        table("user,price", count, [](int64_t i) { return fmt::format("u{},1\r\n", i); });
    const Rows rows = rows_of(*open(write("test", text)).rows_to_score(schema, 100));
    ASSERT_EQ(rows.size(), count);
    for (int64_t i = 0; i < count; ++i) {
      ASSERT_EQ(rows[i].cells[0], Cell{{expected_key("user", fmt::format("u{}", i))}});
    }
  }
}

TEST_F(Scoring, ASkippedRowKeepsItsPlaceAndItsColumns) {
  const auto is_bad = [](int64_t i) { return i % 7 == 0 || (i >= 1500 && i < 1800); };
  const std::string text = table("user,price,ID", 3000, [&](int64_t i) {
    return fmt::format("u{0},{1},00{0}", i, is_bad(i) ? "free" : "1");
  });
  Dataset data = open(write("test", text), {.max_bad_rows = 1000});
  int64_t next = 0;
  for (const Batch& batch : batches_of(*data.rows_to_score(schema, 300, {"id"}))) {
    const auto& origin = batch.origin;
    const auto& ids = static_cast<const arrow::StringArray&>(*origin.passthrough->column(0));
    ASSERT_EQ(ids.length(), origin.skipped.size());
    const Rows rows = rows_of(batch);
    auto row = rows.begin();
    for (int64_t i = 0; i < ids.length(); ++i, ++next) {
      ASSERT_EQ(ids.GetView(i), fmt::format("00{}", next));
      ASSERT_EQ(origin.skipped[i], is_bad(next));
      if (is_bad(next)) continue;
      ASSERT_EQ(row++->cells[0], Cell{{expected_key("user", fmt::format("u{}", next))}});
    }
    EXPECT_EQ(row, rows.end());
  }
  EXPECT_EQ(next, 3000);
}

TEST_F(Scoring, KeptParquetColumnsKeepTheirTypes) {
  write("test/1", parquet_of({{"user", arrow::utf8(), R"(["a", "b", "c"])"},
                              {"price", arrow::float32(), "[1, 2, 3]"},
                              {"id", arrow::uint64(), "[7, null, 9]"}},
                             2));
  const auto score = [&](const std::string& keep) {
    return batches_of(*open(path_of("test")).rows_to_score(schema, 8, {keep}));
  };
  const auto passthrough = score("id").at(0).origin.passthrough;
  EXPECT_TRUE(passthrough->column(0)->Equals(
      *arrow::json::ArrayFromJSONString(arrow::uint64(), "[7, null, 9]")));
  EXPECT_THAT(refusal_of([&] { score("ids"); }), says("no column \"ids\" for --keep"));
  write("test/2", "user,price,id\na,1,7\n");
  EXPECT_THAT(refusal_of([&] { score("id"); }), says("uint64 in one file and string in another"));
}

}  // namespace
}  // namespace spate
