#include "spate/config/settings.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <set>

#include "spate/base/error.h"
#include "spate/base/units.h"

namespace spate {
namespace {

using testing::ElementsAre;

TEST(SettingsTest, NoCommandHasTwoOptionsOfOneName) {
  Options options;
  for (const Command command : {kTrain, kEval, kPredict, kInspect, kSynth, kDemo, kServer}) {
    std::set<std::string_view> names;
    for (const Option& option : declare(options)) {
      EXPECT_TRUE((option.commands & command) == 0 || names.insert(option.name).second)
          << option.name;
    }
  }
}

TEST(SettingsTest, CommasPartMostListsButNotPathsOrSeparators) {
  Settings settings;
  settings.set_typed("ignore", {"a,b", "c"})
      .set_typed("list", {"tags:,"})
      .set_typed("data", {"x,y.csv"});
  EXPECT_THAT(settings.options().input.ignore, ElementsAre("a", "b", "c"));
  EXPECT_THAT(settings.options().input.list, ElementsAre("tags:,"));
  EXPECT_THAT(settings.options().data, ElementsAre("x,y.csv"));
}

TEST(SettingsTest, SizesTakeUnits) {
  const auto size = [](const char* text) {
    return Settings().set("max_table_memory", {text}).options().table.max_bytes;
  };
  EXPECT_EQ(size("1.5GiB"), 3 * kGiB / 2);
  EXPECT_EQ(size("64m"), 64 * kMiB);
  EXPECT_EQ(size("2 GB"), 2'000'000'000);
  EXPECT_EQ(size("0"), 0);
  for (const char* wrong : {"", "GiB", "-1G", "12", "2 apples", "1e30G"}) {
    EXPECT_THROW(size(wrong), InputError) << wrong;
  }
}

TEST(SettingsTest, WhatAModelRecordsComesBackFromJsonUnchanged) {
  Settings settings;
  settings.set("lr", {"0.05"}).set("hidden", {"3"}).set("positive", {"1", "a,b"});
  settings.set("max-table-memory", {"1GiB"}).set("no-header", {"true"}).set("threads", {"3"});
  const nlohmann::json json = Settings::recorded(settings.options());
  EXPECT_EQ(json["lr"], 0.05);
  EXPECT_FALSE(json.contains("threads"));
  EXPECT_THAT(json.get<Settings>().changes_from(settings, Option::Role::kIncidental),
              ElementsAre("--threads is unset but was 3"));
}

TEST(SettingsTest, OnlyWhatIsUnsaidIsFilledIn) {
  Settings earlier;
  earlier.set("dim", {"4"}).set("lr", {"0.5"}).set("epochs", {"9"});
  Settings now;
  now.set("lr", {"0.25"}).fill_from(earlier, Option::Role::kRecipe);
  EXPECT_EQ(now.options().dim, 4);
  EXPECT_EQ(now.options().lr, 0.25);
  EXPECT_FALSE(now.has("epochs"));
}

}  // namespace
}  // namespace spate
