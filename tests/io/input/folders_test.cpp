// Folders as Spark and Hive write them: partitions, stray files and tables, and globs over them.

#include <nlohmann/json.hpp>

#include "spate/io/input/files/glob.h"
#include "spate/io/input/files/listing.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Folders : public Files {
 protected:
  static constexpr std::string_view kPart = "label,user\n1,a\n0,b\n";

  void write_parts(const std::vector<std::string>& names, std::string_view contents = kPart) {
    for (const std::string& name : names) write(name, contents);
  }

  Dataset open_all(std::vector<std::string> names, const InputOptions& options = {}) {
    for (std::string& name : names) name = path_of(name);
    return {names, options, allocator,
            pool,  {},      [this](std::string_view notice) { notices.emplace_back(notice); }};
  }

  Schema schema_of(const std::vector<std::string>& names, const InputOptions& options = {}) {
    return open_all(names, options).infer_schema();
  }

  Rows rows_in(const std::string& name, const Schema& schema) {
    return rows_of(*open(path_of(name)).labelled_rows(schema, 100));
  }

  std::vector<std::string> listed(const std::string& name) {
    std::vector<std::string> names;
    for (const input::File& file : input::list_files({path_of(name)}))
      names.push_back(file.name.substr(path_of("").size()));
    return names;
  }

  std::string refusal_to_list(const std::string& name) {
    return refusal_of([&] { listed(name); });
  }
};

TEST_F(Folders, APartitionReadsAsTheSameColumnInAFileDoes) {
  write("log/dt=2024-03-01/city=S%C3%A3o%20Paulo%2FSP/a.csv.gz", compressed(kPart, "gzip"));
  write("log/dt=2024-03-02/city=__HIVE_DEFAULT_PARTITION__/a.parquet",
        parquet_of({{"label", arrow::int32(), "[1, 0]"}, {"user", arrow::utf8(), R"(["a", "b"])"}},
                   2));
  const std::string flat =
      "label,user,dt,city\n1,a,2024-03-01,São Paulo/SP\n0,b,2024-03-01,São Paulo/SP\n"
      "1,a,2024-03-02,\n0,b,2024-03-02,\n";
  const Schema schema = schema_of({"log"});
  EXPECT_EQ(schema.columns, infer(flat).columns);
  EXPECT_EQ(nlohmann::json(schema).get<Schema>(), schema);
  const Rows all = rows_in("log", schema);
  EXPECT_TRUE(all == read(flat, schema));
  for (const char* part :
       {"log/dt=2024-03-02/", "log/dt=2024-03-02/city=__HIVE_DEFAULT_PARTITION__/a.parquet"})
    EXPECT_TRUE(rows_in(part, schema) == Rows(all.begin() + 2, all.end())) << part;
}

TEST_F(Folders, AKeyIsInferredIfItIsBeneathThePathOrVaries) {
  write_parts({"run=3/log/dt=1/a.csv", "run=3/log/dt=2/a.csv", "plain.csv"});
  for (const auto& paths : std::vector<std::vector<std::string>>{
           {"run=3/log"}, {"run=3/log/dt=*/a.csv"}, {"run=3/log/dt=1", "run=3/log/dt=2/a.csv"}})
    EXPECT_THAT(schema_of(paths).names(), ElementsAre("label", "user", "dt"));
  EXPECT_EQ(schema_of({"run=3/log/dt=1/"}), schema_of({"plain.csv"}));
  EXPECT_THAT(schema_of({"run=3/log/dt=1", "plain.csv"}).names(), ElementsAre("label", "user"));
}

TEST_F(Folders, AFlagMayNameAnyKeyInThePath) {
  write_parts({"dt=1/a.csv"});
  EXPECT_TRUE(schema_of({"dt=1"}, {.categorical = {"DT"}}).has_feature("dt"));
  EXPECT_FALSE(schema_of({"dt=1"}, {.time = "dt"}).has_feature("dt"));
}

TEST_F(Folders, AColumnInTheFileWins) {
  write_parts({"log/User=x/a.csv", "log/User=y/a.csv"});
  const Schema schema = schema_of({"log"});
  EXPECT_THAT(schema.partitions, IsEmpty());
  EXPECT_TRUE(rows_in("log/User=x", schema) == read(kPart, schema));
}

TEST_F(Folders, TheLabelMayBeAPartition) {
  write_parts({"log/label=0/a.parquet", "log/label=1/a.parquet"},
              parquet_of({{"user", arrow::utf8(), R"(["a", "b"])"}}, 2));
  Dataset data = open(path_of("log"));
  const Schema schema = data.infer_schema();
  EXPECT_EQ(schema.targets.at(0).mean, 0.5);
  EXPECT_TRUE(rows_in("log", schema) == read("label,user\n0,a\n0,b\n1,a\n1,b\n", schema));
}

TEST_F(Folders, FormatsWithoutAHeaderHavePartitionsToo) {
  write_parts({"svm/site=x/a", "svm/site=y/a"}, "1 1:1 2:1\n0 3:1 4:1\n");
  EXPECT_THAT(schema_of({"svm"}).names(), ElementsAre("label", "features", "site"));

  write_parts({"log/site=x/a", "log/site=y/a", "plain"}, "1,a,p\n0,b,q\n");
  write("unlabelled/site=x/a", "a,p\nb,q\n");
  const Schema schema = schema_of({"log"}, {.no_header = true, .label = {"c1"}});
  const auto to_score = [&](const std::string& name) {
    return rows_of(*open(path_of(name)).rows_to_score(schema, 100));
  };
  EXPECT_TRUE(to_score("unlabelled") == to_score("log/site=x/a"));
  // It is one column short, but not of its label.
  EXPECT_THAT(refusal_of([&] { to_score("plain"); }), says("no column \"site\""));
}

TEST_F(Folders, FilesThatDisagreeInTheirKeysAreRefused) {
  write_parts({"log/a.csv", "log/site=x/a.csv"});
  EXPECT_THAT(refusal_of([&] { schema_of({"log"}); }),
              says("log/a.csv is not in a folder site=", "--ignore site"));
  EXPECT_FALSE(schema_of({"log"}, {.ignore = {"site"}}).has_feature("site"));
  EXPECT_EQ(rows_in("log", infer(kPart)).size(), 4) << "a model without the column does not mind";
  write("log/a.csv", "label,user,site\n1,a,y\n");
  EXPECT_TRUE(schema_of({"log"}).has_feature("site"));
}

TEST_F(Folders, MarksDoNotDependOnPartitions) {
  write_parts({"log/dt=1/a.csv", "flat/a.csv"});
  EXPECT_EQ(open(path_of("log")).contents(), open(path_of("flat")).contents());
  EXPECT_EQ(open(path_of("log")).fingerprint(), open(path_of("flat")).fingerprint());
}

TEST_F(Folders, AKeyMayStartWithAnUnderscore) {
  write_parts({"log/_day=1/a.csv", "log/_temporary/_day=1/a.csv"});
  EXPECT_THAT(listed("log"), ElementsAre("log/_day=1/a.csv"));
}

TEST_F(Folders, GlobsMatchAsAShellDoes) {
  write_parts({"log/a.csv", "log/b.tsv", "log/_c.csv", "log/x/a.csv", "log/x/y/b.csv"});
  std::filesystem::create_directory_symlink("..", path_of("log/x/up"));
  std::filesystem::create_directory(path_of("log/z"));
  EXPECT_THAT(listed("log/*.csv"), ElementsAre("log/a.csv"));
  EXPECT_THAT(listed("log/_*"), ElementsAre("log/_c.csv"));
  EXPECT_THAT(listed("l?g/[b-d].*"), ElementsAre("log/b.tsv"));
  EXPECT_THAT(listed("log/{x/y,a.{csv,tsv},a*}"), ElementsAre("log/a.csv", "log/x/y/b.csv"));
  EXPECT_THAT(listed("log/*/"), ElementsAre("log/x/a.csv", "log/x/y/b.csv"));
  EXPECT_THAT(listed("log/**/*.csv"), ElementsAre("log/a.csv", "log/x/a.csv", "log/x/y/b.csv"));
  EXPECT_THAT(listed("log/{a.csv," + std::string(300, 'b') + "}"), ElementsAre("log/a.csv"));
  for (const char* all : {"log/*", "log/**", "log/**/*"}) EXPECT_EQ(listed(all), listed("log"));
  for (const std::string none : {"log/*.parquet", "nowhere/*", "log/a.csv/*", "log/{"})
    EXPECT_THAT(refusal_to_list(none), says(none + " matches no files"));
}

TEST_F(Folders, AChoiceInBracesThatMatchesNothingGetsANotice) {
  write_parts({"log/a.csv", "log/b.csv"});
  open(path_of("log/{a,b,a*}.csv"));
  open(path_of("log/{a,zz}.csv"));
  EXPECT_THAT(notices, ElementsAre(says("nothing matches \"zz.csv\"")));
}

TEST_F(Folders, APathThatExistsIsNoGlob) {
  write_parts({"a[1].csv", "a1.csv", "b[1]/a.csv"});
  EXPECT_THAT(listed("a[1].csv"), ElementsAre("a[1].csv"));
  EXPECT_THAT(listed("b[1]/*.csv"), ElementsAre("b[1]/a.csv"));
}

TEST(Glob, LeavesTheOptionsOfAnAddressAlone) {
  EXPECT_FALSE(input::Glob::parse("s3://bucket/log?region=eu-west-1"));
  const auto glob = input::Glob::parse("s3://bucket/log/dt=0?/hour=1?region=eu-west-1");
  EXPECT_EQ(glob->folder, "s3://bucket/log/?region=eu-west-1");
  EXPECT_EQ(glob->pattern, "dt=0?/hour=1");
}

TEST_F(Folders, FilesThatAreNotDataAreLeftOutWithANotice) {
  write_parts({"log/000000_0", "log/a.csv", "log/README.md", "log/schema.pbtxt", "log/manifest"});
  write("log/x_$folder$", "");
  write("log/b.csv._COPYING_", "");
  EXPECT_THAT(listed("log"), ElementsAre("log/000000_0", "log/a.csv"));
  open(path_of("log"));
  EXPECT_THAT(notices, ElementsAre(says("3 files", "README.md", "schema.pbtxt", "manifest")));
  EXPECT_THAT(listed("log/manifest"), ElementsAre("log/manifest"));
}

TEST_F(Folders, AnyOtherStrayFileIsNamedInTheRefusal) {
  for (const std::string stray : {"a.txt", "z.txt"}) {
    write_parts({stray + "/dt=1/part.csv"});
    write(fmt::format("{0}/dt=1/{0}", stray), "Exported on Monday\nby the nightly job\n");
    EXPECT_THAT(refusal_of([&] { schema_of({stray}); }), says("dt=1/" + stray, "part.csv"));
  }
}

TEST_F(Folders, ALakehouseTableIsRefusedFromAboveAndFromWithin) {
  for (const auto& [format, log] :
       std::map<std::string, std::string>{{"Delta", "_delta_log/0.json"},
                                          {"Iceberg", "metadata/00001-a.metadata.json"},
                                          {"Hudi", ".hoodie/hoodie.properties"}}) {
    write_parts({fmt::format("{}/t/{}", format, log), format + "/t/data/dt=1/a.csv",
                 format + "/other/b.csv"});
    for (const char* path : {"", "/t", "/t/data", "/t/data/dt=1/", "/t/data/*/*.csv", "/**/a.csv"})
      EXPECT_THAT(refusal_to_list(format + path), says(format + "/t is a", " " + format)) << path;
    for (const char* path : {"/t/data/dt=1/a.csv", "/other", "/**/b.csv"})
      EXPECT_EQ(refusal_to_list(format + path), "");
    notices.clear();
    open_all({format + "/t/data/dt=1/a.csv", format + "/other/b.csv"});
    EXPECT_THAT(notices, ElementsAre(says(format + "/t is a", "current files")));
  }
  write_parts({"log/metadata/a.csv"});
  EXPECT_EQ(refusal_to_list("log"), "");
}

}  // namespace
}  // namespace spate
