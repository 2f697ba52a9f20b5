// Whatever happens during a save, the folder holds the last commit or the next one.

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <map>

#include "spate/io/model/draft.h"
#include "tests/io/model/folder_fixture.h"
#include "tests/io/model/system_calls.h"

namespace spate::test {
namespace {

using Image = std::map<std::string, std::string>;  // files by name

Image image_of(const fs::path& folder) {
  Image image;
  for (const std::string& name : names_in(folder)) image[name] = read_file(folder / name);
  return image;
}

// The least that POSIX promises of a disk: a file's bytes are there once the file has been synced,
// and a change of names may or may not be until the folder has.
class ForgetfulDisk {
 public:
  explicit ForgetfulDisk(const fs::path& folder) : folder_(fs::canonical(folder)) {}

  void before(const Call& call) {
    if (call.name == "renameat") {
      synced_["model.json"] = std::exchange(synced_[".spate-draft"], "");
    } else if (call.name == "fsync" && call.path == folder_) {
      names_ = names_in(folder_);
      manifest_ = synced_["model.json"];
    } else if (call.name == "fsync") {
      synced_[call.path.filename()] = read_file(call.path);
    }
  }

  // New files have been lost and deleted ones have gone, whether or not the rename took effect.
  Image after_power_cut(bool renamed) {
    Image image;
    for (const std::string& name : names_) {
      if (fs::exists(folder_ / name)) image[name] = synced_[name];
    }
    if (renamed ? fs::exists(folder_ / "model.json") : names_.contains("model.json")) {
      image["model.json"] = renamed ? synced_["model.json"] : manifest_;
    }
    return image;
  }

 private:
  fs::path folder_;
  Image synced_;
  std::set<std::string> names_;
  std::string manifest_;
};

class CrashTest : public FolderTest {
 protected:
  // The steps of the model and of the checkpoint, or 0 for none.
  using Held = std::pair<int64_t, int64_t>;

  // As the next job finds it.
  Held recover(const Image& image) {
    const fs::path copy = scratch / "copy";
    fs::remove_all(copy);
    fs::create_directory(copy);
    for (const auto& [name, bytes] : image) write_file(copy / name, bytes);

    ModelWriter writer(copy, pool);
    std::set<std::string> needed = {".spate-lock"};
    const auto steps_of = [&](const ModelReader& reader) {
      needed.insert("model.json");
      for (const ModelFile& file : reader.files()) needed.insert(file.name);
      return load(reader);
    };
    Held held;
    if (writer.has_model()) held.first = steps_of(ModelReader(copy));
    if (const auto reader = ModelReader::find(copy, Saved::kPrevious)) steps_of(*reader);
    if (const auto reader = writer.resume()) held.second = steps_of(*reader);
    EXPECT_EQ(names_in(copy), needed);
    return held;
  }
};

TEST_F(CrashTest, AKillOrAPowerCutAtAnyCallLeavesTheOldStateOrTheNew) {
  ModelWriter writer(folder, pool);
  ForgetfulDisk disk(folder);
  Held held;
  const auto expect_atomic = [&](Held next, FunctionRef<void()> save) {
    std::set<Image> images;
    {
      const SystemCalls calls([&](const Call& call) {
        if (call.name != "write") images.insert(image_of(folder));
        images.insert({disk.after_power_cut(false), disk.after_power_cut(true)});
        disk.before(call);
        return 0;
      });
      save();
    }
    for (const Image& image : images) EXPECT_THAT(recover(image), testing::AnyOf(held, next));
    EXPECT_EQ(recover(disk.after_power_cut(false)), next);
    held = next;
  };

  train_to(50, 100);
  expect_atomic({0, 50}, [&] { checkpoint(writer); });
  expect_atomic({0, 50}, [&] { writer.save_best(learnt); });
  train_to(57, 100);
  expect_atomic({0, 57}, [&] { checkpoint(writer); });
  expect_atomic({57, 0}, [&] { finish(writer); });
  train_to(60, 100);
  expect_atomic({57, 60}, [&] { checkpoint(writer); });
  expect_atomic({60, 0}, [&] { finish(writer); });
  expect_atomic({57, 0}, [&] { writer.roll_back(/*force=*/false); });
}

TEST_F(CrashTest, AFullDiskAtAnyCallLeavesTheLastCheckpointWhole) {
  ModelWriter writer(folder, pool);
  train_to(20, 100);
  finish(writer);
  checkpoint(writer);
  train_to(22, 100);
  const Image before = image_of(folder);

  int failures = 0;
  for (bool renamed = false; !renamed; ++failures) {
    int room = failures;
    const SystemCalls calls([&](const Call& call) {
      if (call.name == "renameat" && room > 0) renamed = true;
      const bool needs_room = call.name != "unlinkat" && (call.name != "fsync" || room >= 0);
      return needs_room && room-- <= 0 ? ENOSPC : 0;
    });
    ASSERT_THAT([&] { checkpoint(writer); },
                testing::ThrowsMessage<IoError>(
                    testing::AllOf(testing::HasSubstr(folder), testing::HasSubstr("No space"))));
    if (!renamed) {
      ASSERT_TRUE(image_of(folder) == before) << "after " << failures << " calls";
    }
  }
  EXPECT_GT(failures, 20);
  // Only the sync after the rename failed, so the commit stands.
  EXPECT_EQ(recover(image_of(folder)), Held(20, 22));

  train_to(24, 100);
  checkpoint(writer);
  EXPECT_TRUE(holds_the_table(ModelReader(folder, Saved::kCheckpoint)));
}

TEST_F(CrashTest, AFolderThatCannotTakeACommitIsRefusedAtTheStart) {
  train_to(5);
  {
    ModelWriter writer(folder, pool);
    finish(writer);
  }
  const Image before = image_of(folder);
  for (const std::string_view broken : {"write", "fsync", "renameat"}) {
    const SystemCalls calls([&](const Call& call) { return call.name == broken ? ENOSYS : 0; });
    EXPECT_THAT([&] { ModelWriter(folder, pool).has_model(); },
                refused_with("cannot take a model", "--out"));
    EXPECT_TRUE(image_of(folder) == before) << broken;
  }
}

TEST_F(CrashTest, SoIsAnotherUsersModelInAStickyFolder) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  train_to(5);
  {
    ModelWriter writer(folder, pool);
    finish(writer);
  }
  fs::permissions(scratch, fs::perms::all);
  fs::permissions(folder, fs::perms::all | fs::perms::sticky_bit);
  fs::permissions(folder / "model.json", fs::perms::all);
  ASSERT_EQ(seteuid(1234), 0);
  EXPECT_THAT([&] { ModelWriter(folder, pool).has_model(); }, refused_with("cannot replace"));
  ASSERT_EQ(seteuid(0), 0);
}

TEST_F(CrashTest, ADraftIsOnTheDiskBeforeItHasItsName) {
  Folder outputs(scratch);
  Draft draft(outputs, ".draft");
  std::vector<std::string> seen;
  const SystemCalls calls([&](const Call& call) {
    seen.push_back(fmt::format("{} {}", call.name, is_directory(call.path) ? "folder" : "file"));
    return 0;
  });
  draft.commit("scores.csv");
  EXPECT_THAT(seen, testing::ElementsAre("fsync file", "renameat folder", "fsync folder"));
}

TEST_F(CrashTest, AKilledWriterLeavesNoLock) {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const ModelWriter writer(folder, pool);
    raise(SIGKILL);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  ASSERT_THAT(names_in(folder), testing::ElementsAre(".spate-lock"));
  EXPECT_FALSE(ModelWriter(folder, pool).has_model());
}

}  // namespace
}  // namespace spate::test
