// Which columns of integers are IDs, and that a schema keeps none of their values.

#include <cmath>
#include <numbers>
#include <set>

#include "spate/base/random.h"
#include "spate/io/input/encode/number_coder.h"
#include "spate/io/input/redact.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

constexpr int64_t kFirstPhone = 4'915'100'000'000;

// Each row is of one of 2,000 people, whose chance of a click is their own.
class IntegerIds : public Files {
 protected:
  using enum SchemaColumn::Kind;

  // `value` and `trend` are of a person's number, and `trend` adds to the logit.
  SchemaColumn::Kind kind_of(
      std::string_view name, const std::function<int64_t(int64_t)>& value,
      const std::function<double(double)>& trend = [](double /*person*/) { return 0; },
      const InputOptions& options = {}) {
    Random random(++seed_);
    const std::string text = table(fmt::format("label,{}", name), 16'000, [&](int64_t /*row*/) {
      const auto person = static_cast<int64_t>(random.below(2000));
      const double logit = 3 * (unit_interval(hash_of(seed_, person)) - 0.5) - 1 +
                           trend(static_cast<double>(person));
      return fmt::format("{:d},{}", random.uniform() < 1 / (1 + std::exp(-logit)), value(person));
    });
    return infer(text, options).columns[1].kind;
  }

 private:
  uint64_t seed_ = 0;
};

TEST_F(IntegerIds, AreKnownByTheirName) {
  const auto named = [&](std::string_view name) {
    return infer(fmt::format("label,{}\n1,3\n0,4\n", name)).columns[1].kind;
  };
  for (const char* name : {"user", "Item", "user_id", "userid", "adGroupID", "MGR_ID", "id",
                           "id_cliente", "zip code", "account_number", "price_id"})
    EXPECT_EQ(named(name), kId) << name;
  for (const char* name : {"users", "paid", "bid", "user_age", "item_price", "user_id_count",
                           "clicks_per_user_id", "lines_of_code", "id_07", "item2", "c1", "7"})
    EXPECT_EQ(named(name), kInteger) << name;
}

TEST_F(IntegerIds, AreKnownByTheirValues) {
  EXPECT_EQ(kind_of("c", std::identity()), kId);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 117'000 + i * i / 10; }), kId);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return static_cast<int32_t>(mix(i)); }), kId);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return kFirstPhone + 7919 * (i % 20); }), kId);
}

TEST_F(IntegerIds, QuantitiesStayNumbersThoughEachPersonHasTheirOwn) {
  const auto rises = [](double i) { return i / 2000; };
  const auto cycles = [](double i) { return std::sin(2 * std::numbers::pi * i / 24); };
  EXPECT_EQ(kind_of("c", std::identity(), rises), kInteger);
  EXPECT_EQ(kind_of("c", std::identity(), cycles), kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 1'700'000'000 + 61 * i; }, rises), kInteger);
  // These say nothing of the label: an age, a count with a long tail, and a house's price.
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 18 + i % 70; }), kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 100'000 / (i + 1); }), kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 10'000'000 + 5000 * i; }), kInteger);
  EXPECT_EQ(kind_of("days_active", std::identity()), kInteger);
}

TEST_F(IntegerIds, AFewCodesAreKnownByTheirUnevenCounts) {
  const auto code = [](int64_t i) { return i < 900 ? 1 : i < 902 ? 2 : i < 1600 ? 3 : 7; };
  EXPECT_EQ(kind_of("c", code), kId);
  EXPECT_EQ(kind_of("c", code, [](double i) { return i < 900    ? -2
                                                     : i < 1600 ? 0.5
                                                                : 2; }),
            kInteger);
  // A rating, a count of dozens, and amounts that pile up at 0 and at 999 for "never".
  EXPECT_EQ(kind_of("c", [](int64_t i) { return i < 400   ? 1
                                                : i < 700 ? 2 + i % 3
                                                          : 5; }),
            kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return 12 * (i % 7); }), kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return i < 1500 ? 0 : 11 + i % 9; }), kInteger);
  EXPECT_EQ(kind_of("c", [](int64_t i) { return i < 1500 ? 999 : 1 + i % 9; }), kInteger);
}

TEST_F(IntegerIds, AreKnownByAnotherColumnThatHasThem) {
  const auto item = [](int64_t i) { return mix(i % 150) % 100 * (mix(i % 150) % 997); };
  const Schema schema = infer(table("label,item,before,user,c", 3000, [&](int64_t i) {
    return fmt::format("{},{},{},{},{}", mix(i) % 2, item(i), item(7 * i + 1), i % 500, i % 90);
  }));
  EXPECT_EQ(schema.find("before")->kind, kId);
  EXPECT_EQ(schema.find("c")->kind, kInteger);
}

TEST_F(IntegerIds, ThatMayBeIdsKeepThemAmongPlainNumbers) {
  const std::string text = "label,c,price,flag\n1,3,5,0\n0,4,6,1\n0,1200,7,1\n";
  const Row row = read(text, {.numbers = "plain"})[2];
  EXPECT_THAT(row.cells, testing::ElementsAre(Cell{{expected_key("c", "1200")}}));
  EXPECT_THAT(notices, testing::ElementsAre(says("\"c\"", "--numeric")));
  EXPECT_EQ(row.numbers, read(text)[2].numbers);
  EXPECT_EQ(infer(text, {.numeric = {"c"}, .numbers = "plain"}).fields(), 0);
}

TEST_F(IntegerIds, FlagsOverrideTheName) {
  EXPECT_EQ(infer("label,user\n1,3\n0,4\n", {.numeric = {"user"}}).columns[1].kind, kNumber);
  EXPECT_EQ(infer("label,day_id\n1,3\n0,4\n", {.time = "day_id"}).columns[1].kind, kInteger);
}

TEST_F(IntegerIds, TextAmongThemIsJustAnId) {
  const Schema schema = infer("label,user\n1,3\n0,4\n");
  EXPECT_EQ(read("label,user\n1,guest_17\n", schema)[0],
            (Row{{{{expected_key("user", "guest_17")}}}, {}, 1}));
  infer("label,user\n1,3\n0,4\n0,guest_17\n");
  EXPECT_THAT(notices, testing::IsEmpty());
}

TEST(NumberScales, CopyNoLongValueAndKeepTheirBucketsEven) {
  for (const int64_t distinct : {5, 5000}) {
    for (const double sign : {1, -1}) {
      std::vector<double> phones(20'000);
      for (int64_t i = 0; double& phone : phones)
        phone = sign * static_cast<double>(kFirstPhone + 1 + 7919 * (i++ % distinct));
      const NumberScale scale = input::fit_scale(phones);
      const std::set<double> raw(phones.begin(), phones.end());
      EXPECT_FALSE(raw.contains(sign * scale.unit));
      for (const double edge : scale.edges) EXPECT_FALSE(raw.contains(edge)) << edge;

      std::vector<double> rows(std::min<int64_t>(distinct, 32));
      for (const double phone : phones) rows.at(input::bucket_of(phone, scale)) += 1;
      EXPECT_THAT(rows, testing::Each(testing::Gt(14'000 / std::ssize(rows)))) << distinct;
    }
  }
}

TEST(Redaction, KeepsTheNamesOfColumnsAlone) {
  const std::vector<std::string> columns = {"bought"};
  EXPECT_EQ(redact_values(R"(a"b.csv: column "x" has "7\" 8\\", not ("1", "bought"))", columns),
            R"(a"b.csv: column "x" has "...", not ("...", "bought"))");
  EXPECT_EQ(redact_values(R"("4915" is cut "49)"), R"("..." is cut "...")");
}

}  // namespace
}  // namespace spate
