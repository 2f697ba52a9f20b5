// Side tables.

#include <nlohmann/json.hpp>

#include "spate/io/input/join/side_table.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class SideTables : public Files {
 protected:
  const std::string log = "label,item\n1,7\n0,8\n1,9\n0,\n";
  const std::string items =
      "item,brand,price,tags,v,day\n"
      "8,b,2.5,\"[x, y]\",\"[0.5, 1]\",2024-03-01\n"
      "7,a,0.5,[z],\"[1.5, 3]\",2024-03-02\n";

  InputOptions joining(const std::string& text, const std::string& key = "item") {
    return {.join = {write("items.csv", text) + ":" + key}};
  }
  Schema continued(const Schema& schema, const InputOptions& options) {
    return open(write("data", log), options).continue_schema(schema);
  }
};

TEST_F(SideTables, GiveTheRowsOfAJoinedFile) {
  EXPECT_EQ(read(log, joining(items)), read("label,item,brand,price,tags,v,day\n"
                                            "1,7,a,0.5,[z],\"[1.5, 3]\",2024-03-02\n"
                                            "0,8,b,2.5,\"[x, y]\",\"[0.5, 1]\",2024-03-01\n"
                                            "1,9,,,,,\n0,,,,,,\n"));
  EXPECT_EQ(infer(log, joining(items)).find("brand")->missing_share, 0.5);
}

TEST_F(SideTables, AreRestoredFromTheirTensors) {
  const Schema schema = infer(log, joining(items));
  Schema stored = nlohmann::json(schema);
  EXPECT_EQ(stored, schema);
  EXPECT_THAT(refusal(log, stored), says("does not hold it", "--join"));
  NamedTensors saved = input::save_side_tables(schema, allocator);
  input::restore_side_tables(saved, stored);
  EXPECT_EQ(read(log, stored), read(log, schema));

  saved["0/offsets/tags"].host<int32_t>()[1] = 99;
  EXPECT_THAT(refusal_of([&] { input::restore_side_tables(saved, stored); }), says("\"tags\""));
}

TEST_F(SideTables, MatchKeysHoweverTheyAreSpelt) {
  const Rows rows = read("label,item\n1,7.0\n0,007\n", joining("ID;brand\n 7 ;a\n", "item=id"));
  EXPECT_EQ(rows[0].cells[1], Cell{{expected_key("brand", "a")}});
  EXPECT_EQ(rows[1].cells[1], Cell{{expected_key("brand", "")}});
}

TEST_F(SideTables, PutTheKeyBeforeANameThatIsTaken) {
  const std::string path = write("items.csv", "item,brand\n7,a\n8,b\n");
  const InputOptions options = {.ignore = {"item"},
                                .join = {path + ":item", path + ":before=item"}};
  const std::string rows = "label,item,before\n1,7,8\n0,8,7\n";
  const Schema schema = infer(rows, options);
  EXPECT_THAT(schema.names(),
              testing::ElementsAre("label", "item", "before", "brand", "before.brand"));
  EXPECT_EQ(read(rows, schema)[0].cells[1], Cell{{expected_key("brand", "a")}});
  EXPECT_EQ(read(rows, schema)[0].cells[2], Cell{{expected_key("before.brand", "b")}});

  const Schema next = continued(schema, joining("item,brand\n8,c\n", "before=item"));
  EXPECT_EQ(read(rows, next)[0].cells[1], Cell{{expected_key("brand", "a")}});
  EXPECT_EQ(read(rows, next)[0].cells[2], Cell{{expected_key("before.brand", "c")}});
}

TEST_F(SideTables, OfOneKeyAreToldApartByTheirColumns) {
  const std::string brands = write("brands.csv", "item,brand\n7,a\n") + ":item";
  const Schema schema = infer(log, {.join = {brands, joining("item,shop\n7,s\n").join[0]}});
  const Row row = read(log, continued(schema, joining("item,shop,new\n7,t,1\n")))[0];
  EXPECT_EQ(row.cells[1], Cell{{expected_key("brand", "a")}});
  EXPECT_EQ(row.cells[2], Cell{{expected_key("shop", "t")}});
  EXPECT_THAT(notices.back(), says("\"new\"", "left out"));
  EXPECT_THAT(refusal_of([&] { continued(schema, {.join = {brands, brands}}); }), says("both"));
}

TEST_F(SideTables, AreKnownByTheirRowsInAnyOrder) {
  const auto joins = [&](const std::string& text) { return infer(log, joining(text)).joins; };
  EXPECT_EQ(joins("item,a,b\n7,x,y\n8,y,y\n"), joins("item,a,b\n8,y,y\n7,x,y\n"));
  EXPECT_NE(joins("item,a,b\n7,x,y\n8,y,y\n"), joins("item,a,b\n7,x,y\n8,y,z\n"));
  EXPECT_NE(joins("item,a,b\n7,x,y\n8,y,y\n"), joins("item,b,a\n7,x,y\n8,y,y\n"));
}

TEST_F(SideTables, ThatMatchFewRowsGetANotice) {
  infer(log, joining("item,brand\ni7,a\n"));
  EXPECT_THAT(notices, testing::ElementsAre(says("items.csv", "only 0%")));
}

TEST_F(SideTables, RefuseWhatCannotBeJoined) {
  const auto line = [](int64_t i) { return fmt::format("{},a", i == 2500 ? 17 : i); };
  EXPECT_THAT(refusal(log, joining(table("item,brand", 3000, line))),
              says("items.csv, line 2502", "\"17\" again", "line 19", "remove one"));
  EXPECT_THAT(refusal(log, joining("item,brand\n7,a\n,b\n")), says("line 3", "needs a key"));
  EXPECT_THAT(refusal(log, joining("item,brand\n7,a\n8,b,c\n9,d\n")), says("items.csv, line 3"));
  EXPECT_THAT(refusal(log, joining("item,brand\n")), says("items.csv", "no rows"));
  EXPECT_THAT(refusal(log, joining("id,brand\n7,a\n")), says("items.csv has no column", "COL=KEY"));
  EXPECT_THAT(refusal(log, joining(items, "brand")), says("data has no column \"brand\""));
  EXPECT_THAT(refusal(log, {.join = {"items.csv"}}), says("FILE:COL"));
  EXPECT_THAT(refusal("label,item\n1,\"[7, 8]\"\n", joining(items)), says("one key a row"));
  EXPECT_THAT(refusal("item\n7\n", joining("item,label\n7,1\n")), says("only features"));
  EXPECT_THAT(refusal_of([&] { continued(infer(log), joining(items)); }), says("no side table"));
  const Schema schema = infer(log, joining(items));
  EXPECT_THAT(refusal_of([&] { continued(schema, joining("item,brand\n7,a\n")); }),
              says("items.csv has no column \"price\""));
}

}  // namespace
}  // namespace spate
