// A damaged model is refused by name, and never misread.

#include <fmt/format.h>

#include "spate/io/model/checksum.h"
#include "spate/io/model/manifest.h"
#include "tests/io/model/folder_fixture.h"

namespace spate::test {
namespace {

std::string checksum_of(std::string_view bytes) {
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(bytes)));
  return fmt::format("{:016x}", checksum.value());
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

// Gives a changed manifest its right checksum, as a faulty writer would.
std::string sealed(std::string_view manifest) {
  const std::string_view other_lines = manifest.substr(manifest.find('\n') + 1);
  return fmt::format("{{ \"checksum\": \"{}\",\n{}", checksum_of(other_lines), other_lines);
}

class DamageTest : public FolderTest {
 protected:
  // A checkpoint with files of every kind.
  void SetUp() override {
    ModelWriter writer(folder, pool);
    dense["matrix"] = Tensor::of(allocator, std::array{1.F, 2.F, 3.F, 4.F}).reshape({2, 2});
    train_to(55, 8);
    writer.save_best(learnt);
    checkpoint(writer);
    train_to(64, 8);
    checkpoint(writer);
    manifest = read_file(folder / "model.json");
    ASSERT_THAT(names_in(folder), testing::Contains(testing::StartsWith("evicted")));
  }

  int64_t read_everything() {
    const ModelReader reader(folder, Saved::kCheckpoint);
    reader.verify(pool);
    reader.dense(allocator);
    reader.state(allocator);
    Table loaded(table.options(), allocator, pool);
    reader.load_table(loaded, allocator, pool);
    return loaded.rows();
  }

  bool is_refused() {
    try {
      read_everything();
      return false;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(folder));
      return true;
    }
  }

  std::string manifest;
};

TEST_F(DamageTest, AnyFileThatIsChangedCutOrMissingIsRefusedByName) {
  Random random(1);
  for (const std::string& name : names_in(folder)) {
    const std::string sound = read_file(folder / name);
    std::vector<std::string> damages = {"", sound.substr(0, sound.size() - 1), sound + '\0'};
    for (int flip = 0; flip < 30; ++flip) {
      damages.push_back(sound);
      damages.back()[random.below(sound.size())] ^= static_cast<char>(1 << random.below(8));
    }
    for (const std::string& bytes : damages) {
      write_file(folder / name, bytes);
      EXPECT_THAT([&] { read_everything(); }, refused_with(folder / name));
      EXPECT_THAT([&] { ModelWriter(folder, pool).resume(); }, refused_with(folder / name));
    }
    fs::remove(folder / name);
    EXPECT_THAT([&] { read_everything(); }, refused_with(folder / name, "missing"));
    EXPECT_TRUE(is_model_folder(folder));
    write_file(folder / name, sound);
  }
  EXPECT_EQ(read_everything(), table.rows());
}

TEST_F(DamageTest, AFileIsCheckedWhenItIsReadAndNotBefore) {
  ModelWriter writer(folder, pool);
  finish(writer);
  for (const ModelFile& file : ModelReader(folder).files()) {
    if (!file.name.starts_with("dense")) write_file(folder / file.name, std::string(file.bytes, 0));
  }
  const ModelReader reader(folder);
  EXPECT_EQ(reader.table_usage().rows, table.rows());
  EXPECT_EQ(reader.dense(allocator).size(), 2);
  EXPECT_THAT([&] { reader.state(allocator); }, refused_with("state-", "checksum", "from a copy"));
  EXPECT_THAT([&] { holds_the_table(reader); }, refused_with("rows-", "checksum", "from a copy"));
}

TEST_F(DamageTest, ANewerFormatIsRefusedByNameAndLeftAlone) {
  const auto names = names_in(folder);
  const std::string version = fmt::format("\"version\": {}", kFormatVersion);
  write_file(folder / "model.json", replaced(manifest, version, "\"version\": 27"));
  const auto refused = refused_with(folder / "model.json", "format 27", "Upgrade");
  EXPECT_THAT([&] { read_everything(); }, refused);
  EXPECT_THAT([&] { ModelWriter(folder, pool).resume(); }, refused);
  EXPECT_EQ(names_in(folder), names);
}

TEST_F(DamageTest, SaysWhatIsThereInsteadOfAModel) {
  EXPECT_THAT([&] { return ModelReader(folder); }, refused_with("not finished", "--resume"));
  EXPECT_THAT([&] { return ModelReader(scratch); }, refused_with(scratch, "holds no model"));
  EXPECT_THAT([&] { return ModelReader(scratch / "typo"); }, refused_with("typo", "No such"));
  EXPECT_THAT([&] { return ModelReader(folder / "model.json"); }, refused_with("Not a directory"));
}

TEST_F(DamageTest, WindowsLineEndingsAreNotDamage) {
  std::string converted;
  for (const char letter : manifest) converted += letter == '\n' ? "\r\n" : std::string{letter};
  write_file(folder / "model.json", converted);
  EXPECT_EQ(read_everything(), table.rows());
}

TEST_F(DamageTest, AManifestCannotPointOutsideItsFolder) {
  write_file(folder / "model.json", sealed(replaced(manifest, "\"dense-", "\"../model/dense-")));
  EXPECT_THAT([&] { read_everything(); }, refused_with("model.json", "not a model's file"));
}

// The next two get past the checksums, so as to reach the parsers. Any outcome is right but a crash
// or another kind of exception.

TEST_F(DamageTest, SurvivesAnyValueAnywhereInTheManifest) {
  json root = json::parse(manifest);
  root.erase("checksum");
  const json oddities =
      json::parse(R"([null, -1, 0, 1.5, 1e300, 9223372036854775807, "", [], {}])");
  const json leaves = root.flatten();
  Random random(2);
  int refused = 0;
  for (const auto& leaf : leaves.items()) {
    for (json::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) {
      json changed = root;
      changed[at] = oddities[random.below(oddities.size())];
      write_file(folder / "model.json", sealed(changed.dump(2)));
      refused += is_refused() ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST_F(DamageTest, SurvivesAnyBytesInADataFile) {
  Random random(3);
  int refused = 0;
  const Manifest parsed = parse_manifest(manifest, "");
  for (const ModelFile& file : parsed.checkpoint->snapshot.files()) {
    const std::string sound = read_file(folder / file.name);
    for (int round = 0; round < 150; ++round) {
      std::string bytes = sound;
      for (uint64_t changes = 1 + random.below(4); changes > 0; --changes) {
        // Arrow describes the data near the two ends.
        const size_t at = random.below(std::min<size_t>(bytes.size(), 1200));
        bytes[random.below(2) == 0 ? at : bytes.size() - 1 - at] = static_cast<char>(random.next());
      }
      write_file(folder / file.name, bytes);
      std::string listed = manifest;
      listed.replace(listed.rfind(checksum_of(sound)), 16, checksum_of(bytes));
      write_file(folder / "model.json", sealed(listed));
      refused += is_refused() ? 1 : 0;
    }
    write_file(folder / file.name, sound);
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace spate::test
