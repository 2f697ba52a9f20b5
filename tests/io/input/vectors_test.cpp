// Lists of floats of one length.

#include <nlohmann/json.hpp>

#include "tests/io/input/files.h"

namespace spate {
namespace {

class VectorColumns : public Files {
 protected:
  // The elements' means are 2 and 20, and their variances 1 and 49.
  const std::string text = "label,x,v\n1,0.5,\"[1.0, 13.0]\"\n0,1.5,\n0,2.5,\"[3.0, 27.0]\"\n";

  static auto near(const std::vector<float>& numbers) {
    return testing::Pointwise(testing::FloatNear(1e-6F), numbers);
  }
  std::vector<float> elements(const std::string& cell) {
    const Row row = read("label,x,v\n1,1,\"" + cell + "\"\n", infer(text))[0];
    return {row.numbers.begin() + 1, row.numbers.end()};
  }
};

TEST_F(VectorColumns, GiveNumbersAndNoFields) {
  const Schema schema = infer(text);
  EXPECT_EQ(schema.fields(), 1);
  EXPECT_EQ(schema.numbers(), 3);
  EXPECT_THAT(schema.vectors(), testing::ElementsAre(testing::Pair(1, 2)));
  EXPECT_THAT(schema.describe(), says("vector of 2", "33.3% empty"));
  EXPECT_EQ(nlohmann::json(schema).get<Schema>(), schema);
}

TEST_F(VectorColumns, AreCentredByElementAndScaledAsOne) {
  EXPECT_THAT(elements("[3, 27]"), near({0.2F, 1.4F}));
  EXPECT_THAT(elements("[-8, 20]"), near({-2, 0}));
  EXPECT_THAT(elements("[1e300, -inf]"), near({8, -8}));
}

TEST_F(VectorColumns, AreZeroWhereMissing) {
  for (const char* cell : {"", "[]", "NULL"}) EXPECT_THAT(elements(cell), near({0, 0})) << cell;
  EXPECT_THAT(elements("[nan, 25]"), near({0, 1}));
}

TEST_F(VectorColumns, RefuseAnotherLengthAndText) {
  EXPECT_THAT(refusal_of([&] { elements("[1, 2, 3]"); }),
              says("line 2", "\"v\" has 3 values", "vectors of 2"));
  EXPECT_THAT(refusal_of([&] { elements("[1, x]"); }), says("line 2", "\"v\" has \"x\""));
  const auto line = [](int64_t i) {
    return fmt::format("{},0.5|{}{}", i % 2, i, i == 7 ? "|1" : "");
  };
  EXPECT_THAT(refusal(table("label,v", 20, line), {.list = {"v:|"}}), says("line 9", "3 values"));
}

TEST_F(VectorColumns, AreNotScaledByOneWildRow) {
  const auto line = [](int64_t i) {
    return fmt::format("{},{}|0.5", i % 2, i == 0 ? 1e20 : static_cast<double>(i % 3));
  };
  EXPECT_LT(infer(table("label,v", 100, line), {.list = {"v:|"}}).columns[1].scales[0].deviation,
            1);
}

TEST_F(VectorColumns, OfUnlikeElementsGetANotice) {
  infer("label,v\n1,0.1|0.2|1000\n0,0.2|0.1|9000\n", {.list = {"v:|"}});
  EXPECT_THAT(notices, testing::ElementsAre(says("\"v\"", "--numeric")));
}

}  // namespace
}  // namespace spate
