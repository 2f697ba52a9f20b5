// A table's options on their way to a server, and in the record that a server stores.

#include "spate/rpc/convert.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>

#include <map>

namespace spate::rpc {
namespace {

std::map<std::string, std::string> values_in(const TableOptions& table) {
  std::map<std::string, std::string> values;
  for_each_option(table,
                  [&](const char* name, auto value) { values[name] = fmt::to_string(value); });
  return values;
}

TEST(TableOptions, ArriveAsTheyWereSent) {
  for (const double scale : {0.0, 1.0, 1 / 3.0}) {
    TableOptions table = {.min_count = {2, 3}, .part = {1, 4}};
    int count = 0;
    for_each_option(
        table, [&]<class T>(const char*, T& value) { value = static_cast<T>(scale * ++count); });
    if (scale == 1) table.seed = UINT64_MAX - 1;
    const TableOptions arrived = value_of(message_of(ShardOptions{table})).table;
    EXPECT_EQ(values_in(arrived), values_in(table));
    EXPECT_EQ(arrived.min_count, table.min_count);
    EXPECT_EQ(arrived.part.index, 1);
  }
}

TEST(TableOptions, KeepTheNamesThatServersHaveStoredThemUnder) {
  v1::ShardSpec stored;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(
                  R"({"servers": 1, "dim": "2", "wide": true, "seed": "3", "initScale": 4,
                      "sparseRate": 5, "initialAccumulator": 6, "sparseDecay": 7, "idDropout": 8,
                      "halfLife": "9", "clickWeight": 10, "sweepEvery": "11", "minScore": 12,
                      "maxUnseenSteps": "13", "maxTableBytes": "14"})",
                  &stored)
                  .ok());
  const TableOptions wanted = {.dim = 2,
                               .wide = true,
                               .seed = 3,
                               .init_scale = 4,
                               .rate = 5,
                               .initial_accumulator = 6,
                               .decay = 7,
                               .id_dropout = 8,
                               .eviction = {9, 10, 11, 12, 13},
                               .max_bytes = 14};
  EXPECT_EQ(values_in(value_of(stored).table), values_in(wanted));
}

TEST(TableOptions, AtTheirDefaultsNeedNothingThatEarlierServersLack) {
  EXPECT_TRUE(message_of(ShardOptions()).table_options().empty());
}

TEST(TableOptions, ThatAServerCannotHonourAreRefused) {
  EXPECT_THROW(value_of(message_of(ShardOptions{{.decay = INFINITY}})), InputError);
  for (const auto& [name, text] : {std::pair("no_such_option", "1"),
                                   {"max_candidate_bytes", "x"},
                                   {"max_candidate_bytes", "1e99"}}) {
    v1::ShardSpec spec = message_of(ShardOptions());
    (*spec.mutable_table_options())[name] = text;
    EXPECT_THAT([&] { value_of(spec); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(name)));
  }
}

}  // namespace
}  // namespace spate::rpc
