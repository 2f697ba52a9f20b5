#include <thread>

#include "tests/io/model/folder_fixture.h"
#include "tests/io/model/system_calls.h"

namespace spate::test {
namespace {

using ModelFolderTest = FolderTest;

std::set<std::string> names_of(const ModelReader& reader) {
  std::set<std::string> names = {"model.json"};
  for (const ModelFile& file : reader.files()) names.insert(file.name);
  return names;
}

uint64_t bytes_of(const ModelReader& reader, std::string_view kind) {
  uint64_t bytes = 0;
  for (const ModelFile& file : reader.files())
    bytes += file.name.starts_with(kind) ? file.bytes : 0;
  return bytes;
}

TEST_F(ModelFolderTest, GivesBackWhatWasSaved) {
  train_to(80);
  description["text"] = "naïve \"quoted\"\r\n";
  description["numbers"] = {0.1F, 1e-300, UINT64_MAX, INT64_MIN};
  {
    ModelWriter writer(folder, pool);
    EXPECT_FALSE(writer.has_model() || writer.has_best() || writer.resume());
    finish(writer);
    EXPECT_TRUE(writer.has_model());
  }
  const ModelReader reader(folder);
  EXPECT_EQ(reader.description(), description);
  EXPECT_TRUE(reader.run_state().is_null());
  EXPECT_EQ(load(reader), 80);
  EXPECT_TRUE(holds_the_table(reader));
  EXPECT_EQ(reader.table_usage().rows_by_space, table.usage().rows_by_space);
  EXPECT_EQ(reader.table_usage().bytes_in(1), table.usage().bytes_in(1));
  EXPECT_EQ(names_in(folder), names_of(reader));
}

TEST_F(ModelFolderTest, KeepsTensorsOfEveryTypeAndShape) {
  using enum DType;
  Random random(1);
  for (const DType type : {kFloat32, kFloat64, kInt32, kInt64, kUint16, kUint32, kUint64}) {
    for (const Shape& shape :
         {Shape{}, Shape{0}, Shape{5}, Shape{3, 0}, Shape{0, 3}, Shape{3, 7}, Shape{2, 3, 1, 4}}) {
      const Tensor tensor(allocator, Place::host(), type, shape);
      for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random.next());
      dense[fmt::format("{}/{}", type, shape)] = tensor;
    }
  }
  ModelWriter writer(folder, pool);
  finish(writer);

  const ModelReader reader(folder);
  const NamedTensors loaded = reader.dense(allocator);
  ASSERT_EQ(loaded.size(), dense.size());
  for (const auto& [name, tensor] : dense) {
    const Tensor copy = saved_tensor(loaded, name, tensor.type(), tensor.shape());
    EXPECT_TRUE(std::ranges::equal(copy.bytes(), tensor.bytes())) << name;
  }
  EXPECT_TRUE(reader.state(allocator).empty());
  EXPECT_TRUE(holds_the_table(reader));
}

TEST_F(ModelFolderTest, SplitsALargeTableAndLoadsItOnAnyNumberOfThreads) {
  Table large({.dim = 1023}, allocator, pool);
  push(large, {key_range(0, 9000)}, 0);
  ModelWriter writer(folder, pool);
  writer.save_best({dense, state, large});
  writer.commit_model({});

  const ModelReader reader(folder);
  EXPECT_EQ(reader.files().size(), 2 + 3);
  for (const int threads : {1, 5}) {
    TaskPool readers(threads);
    Table loaded({.dim = 1023, .trainable = false}, allocator, readers);
    reader.load_table(loaded, allocator, readers);
    EXPECT_EQ(loaded.digest(), large.digest());
  }
}

TEST_F(ModelFolderTest, ReloadsInFlatMemory) {
  train_to(60);
  ModelWriter writer(folder, pool);
  finish(writer);
  load(ModelReader(folder));
  const MemoryUsage before = allocator.usage(Place::host());
  const size_t open_files = names_in("/proc/self/fd").size();
  for (int reload = 0; reload < 100; ++reload) load(ModelReader(folder));
  EXPECT_EQ(allocator.used(Place::host()), before.used);
  EXPECT_EQ(allocator.usage(Place::host()).reserved, before.reserved);
  EXPECT_EQ(names_in("/proc/self/fd").size(), open_files);
}

TEST_F(ModelFolderTest, ACheckpointLeavesYesterdaysModelInPlace) {
  train_to(10);
  {
    ModelWriter yesterday(folder, pool);
    finish(yesterday);
  }
  {
    ModelWriter interrupted(folder, pool);
    train_to(20);
    interrupted.save_best(learnt);
    train_to(30);
    checkpoint(interrupted);
    train_to(40);
    interrupted.save_best(learnt);
  }
  EXPECT_EQ(load(ModelReader(folder)), 10);

  ModelWriter writer(folder, pool);
  EXPECT_FALSE(writer.has_best());
  const std::optional<ModelReader> resumed = writer.resume();
  EXPECT_EQ(load(resumed.value()), 30);
  EXPECT_EQ(resumed->run_state(), 30);

  writer.commit_model({});
  EXPECT_EQ(ModelReader(folder).dense(allocator).at("steps").host<int64_t>()[0], 20);
  EXPECT_THAT([&] { return ModelReader(folder, Saved::kCheckpoint); },
              refused_with("no checkpoint"));
}

TEST_F(ModelFolderTest, ResumingFromEveryCheckpointEndsAsAnUnbrokenRunDoes) {
  int deltas_with_evictions = 0;
  for (int64_t end = 3; end <= 120; end += 3) {
    ModelWriter writer(folder, pool);
    Table resumed(churning_options(), allocator, pool);
    if (const auto reader = writer.resume()) reader->load_table(resumed, allocator, pool);
    ASSERT_TRUE(same_contents(resumed, table)) << "at step " << steps;
    train(resumed, steps, end);
    train_to(end);
    writer.commit_checkpoint({dense, state, resumed}, description, steps);
    if (bytes_of(ModelReader(folder, Saved::kCheckpoint), "evicted") > 0) ++deltas_with_evictions;
  }
  EXPECT_GT(deltas_with_evictions, 10);
}

TEST_F(ModelFolderTest, WritesOnlyWhatChangedAndCompactsTheChain) {
  Table large({}, allocator, pool);
  push(large, {key_range(0, 10'000)}, 0);
  push(large, {}, 1);
  ModelWriter writer(folder, pool);
  const auto rows_on_disk = [&] {
    writer.commit_checkpoint({dense, state, large}, {}, {});
    const ModelReader reader(folder, Saved::kCheckpoint);
    EXPECT_EQ(names_in(folder).size(), names_of(reader).size() + 1);  // and the lock
    return bytes_of(reader, "rows");
  };
  const uint64_t whole = rows_on_disk();

  const auto layers = [&] {
    return ModelReader(folder, Saved::kCheckpoint).snapshot().layers.size();
  };

  int64_t step = 2;
  for (uint64_t deltas = 1; deltas <= 70; ++deltas) {
    push(large, {key_range(10 * deltas, 10)}, step++);
    push(large, {}, step++);
    const uint64_t bytes = rows_on_disk();
    EXPECT_GT(bytes, whole);
    EXPECT_LT(bytes, whole + whole * deltas / 1000 + layers() * 4 * kKiB);
    EXPECT_LE(layers(), 2U + std::bit_width(deltas));
  }
  Table loaded({}, allocator, pool);
  ModelReader(folder, Saved::kCheckpoint).load_table(loaded, allocator, pool);
  EXPECT_EQ(loaded.digest(), large.digest());

  // A chain would now hold twice the table.
  push(large, {key_range(0, 10'000)}, step++);
  EXPECT_EQ(rows_on_disk(), whole);
}

TEST_F(ModelFolderTest, ARunThatDoesNotResumeBuildsOnNoOldCheckpoint) {
  Table other(churning_options(), allocator, pool);
  push(other, {key_range(1 << 30, 50)}, 0);
  ModelWriter(folder, pool).commit_checkpoint({dense, state, other}, {}, {});

  train_to(5);
  ModelWriter writer(folder, pool);
  checkpoint(writer);
  EXPECT_TRUE(holds_the_table(ModelReader(folder, Saved::kCheckpoint)));
}

TEST_F(ModelFolderTest, StopsWhenAskedAndLeavesNothingBehind) {
  train_to(10);
  std::stop_source stop;
  stop.request_stop();
  {
    ModelWriter writer(folder, pool);
    EXPECT_THROW(writer.save_best(learnt, stop.get_token()), Interrupted);
    EXPECT_THAT(names_in(folder), testing::ElementsAre(".spate-lock"));
    EXPECT_THROW(writer.commit_model({}), UsageError);
    writer.save_best(learnt);
  }
  EXPECT_FALSE(fs::exists(folder));

  ModelWriter writer(folder, pool);
  finish(writer);
  Table loaded(table.options(), allocator, pool);
  EXPECT_THROW(ModelReader(folder).load_table(loaded, allocator, pool, stop.get_token()),
               Interrupted);
}

TEST_F(ModelFolderTest, NeverReplacesWhatIsNotAModel) {
  const auto open = [&] { return ModelWriter(folder, pool).has_model(); };
  write_file(folder, "a thesis");
  EXPECT_THAT(open, refused_with(folder, "is a file"));
  EXPECT_THAT([&] { return ModelWriter(folder / "below", pool).has_model(); },
              refused_with("cannot create", "--out"));
  fs::remove(folder);

  fs::create_directory(folder);
  for (const auto& [name, text] : {std::pair{"clicks.csv", "a,b\n"},
                                   {"rows-2024.arrow", "ARROW1"},
                                   {"model.json", R"({"format": "layers-model"})"},
                                   {"model.json", "[1, 2]"},
                                   {"model.json", ""}}) {
    write_file(folder / name, text);
    EXPECT_THAT(open, refused_with(name, "--out"));
    EXPECT_THAT(names_in(folder), testing::ElementsAre(name));
    EXPECT_EQ(read_file(folder / name), text);
    fs::remove(folder / name);
  }
  EXPECT_FALSE(open());
  EXPECT_TRUE(fs::exists(folder));
}

TEST_F(ModelFolderTest, LeavesTheUsersFilesBesideAModel) {
  train_to(5);
  ModelWriter writer(folder / "", pool);
  finish(writer);
  write_file(folder / "scores.arrow", "mine");
  finish(writer);
  EXPECT_EQ(read_file(folder / "scores.arrow"), "mine");
  EXPECT_TRUE(is_model_folder(folder));
  EXPECT_FALSE(is_model_folder(scratch));
  EXPECT_FALSE(is_model_folder(folder / "scores.arrow"));
}

TEST_F(ModelFolderTest, AdmitsOneWriterAtATime) {
  train_to(5);
  {
    ModelWriter first(folder, pool);
    first.save_best(learnt);
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT([&] { return ModelWriter(folder, pool).has_model(); },
                  refused_with("another job", folder));
    }
    first.commit_model(description);
  }
  EXPECT_TRUE(ModelWriter(folder, pool).has_model());
  EXPECT_EQ(load(ModelReader(folder)), 5);
}

TEST_F(ModelFolderTest, HoldsALockThatChangesHandsAsItIsTaken) {
  fs::create_directory(folder);
  auto leaving = std::make_unique<ModelWriter>(folder, pool);
  std::optional<ModelWriter> arriving;
  {
    const SystemCalls calls([&](const Call& call) {
      if (call.name == "flock") leaving.reset();
      return 0;
    });
    arriving.emplace(folder, pool);
  }
  EXPECT_THAT([&] { return ModelWriter(folder, pool).has_model(); }, refused_with("another job"));
}

TEST_F(ModelFolderTest, AReaderKeepsItsModelWhileOthersAreCommitted) {
  ModelWriter writer(folder, pool);
  train_to(5);
  finish(writer);
  const ModelReader reader(folder);
  for (const int64_t end : {10, 15}) {
    train_to(end);
    finish(writer);
  }
  EXPECT_EQ(load(reader), 5);
}

TEST_F(ModelFolderTest, AReaderThatIsOvertakenSeesTheNewModel) {
  TaskPool this_thread(1);  // others would wait for the system call that is being held up
  ModelWriter writer(folder, this_thread);
  train_to(5);
  finish(writer);
  for (size_t overtaken_at = 0; overtaken_at <= 4; ++overtaken_at) {
    train_to(steps + 1);
    size_t opened = 0;
    const SystemCalls calls([&](const Call&) {
      if (opened++ != overtaken_at) return 0;
      // It takes two commits to delete a model's files.
      for (int commit = 0; commit < 2; ++commit) finish(writer);
      return 0;
    });
    EXPECT_EQ(load(ModelReader(folder)), steps);
  }
}

TEST_F(ModelFolderTest, ReadersRacingAWriterSeeWholeModelsInOrder) {
  ModelWriter writer(folder, pool);
  train_to(1);
  finish(writer);
  const std::jthread reader([&](const std::stop_token& stop) {
    int64_t seen = 0;
    do {
      const int64_t now = load(ModelReader(folder));
      EXPECT_GE(now, std::exchange(seen, now));
    } while (!stop.stop_requested());
  });
  while (steps < 30) {
    train_to(steps + 1);
    checkpoint(writer);
    finish(writer);
  }
}

}  // namespace
}  // namespace spate::test
