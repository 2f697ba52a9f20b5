// The contract of buffered_reader.h, on every device. On the simulated one, memory that is read
// before its copy or reused before compute is done is a fault, which fails the test on every run.

#include "spate/data/buffered_reader.h"

#include <chrono>
#include <latch>
#include <thread>

#include "spate/device/cpu/cpu_device.h"
#include "tests/data/consumer.h"
#include "tests/device/late_stream.h"
#include "tests/device/recording.h"
#include "tests/memory/failing_new.h"

namespace spate {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kRows = NumberedReader::kRows;

class ReaderContract : public DeviceTest {
 protected:
  BufferedReader buffer(Reader& source, const BufferOptions& options = {}) {
    return {source, device(), compute(), allocator(), pool(), options};
  }

  void expect_all_memory_back() {
    for (const MemoryUsage& usage : allocator().usage()) EXPECT_EQ(usage.used, 0);
  }
};

TEST_P(ReaderContract, EveryBatchArrivesWholeAndInOrderAtAnyDepth) {
  for (const int depth : {1, 2, 5}) {
    for (const int64_t rows : {int64_t{0}, int64_t{1}, kRows, kRows + 1, 12 * kRows - 1}) {
      NumberedReader source(allocator(), rows);
      Consumer consumer(rig(), source);
      BufferedReader reader = buffer(source, {.depth = depth});
      for (int64_t pass = 0; pass < 2; ++pass) {
        reader.start({.pass = pass});
        consumer.take(reader, divide_up(rows, kRows), pass);
        EXPECT_FALSE(reader.next());
        EXPECT_FALSE(reader.next());
      }
    }
  }
  expect_all_memory_back();
}

TEST_P(ReaderContract, InputsAndOffsetsReachTheTargetAndKeysStayOnTheHost) {
  for (const bool pin_only : {false, true}) {
    NumberedReader source(allocator(), kRows);
    Consumer consumer(rig(), source);
    BufferedReader reader = buffer(source, {.pin_only = pin_only});
    reader.start({});
    Batch batch = reader.next().value();
    for (const Tensor* input : NumberedReader::inputs_of(batch)) {
      EXPECT_EQ(input->place(), pin_only ? device().staging_place() : device().place());
    }
    EXPECT_EQ(batch.keys.keys.place(), Place::host());
    consumer.take(std::move(batch), {});
  }
}

TEST_P(ReaderContract, AbsentEmptyAndOtherPartsPassThrough) {
  NumberedReader source(allocator(), kRows);
  source.on_batch = [&](Batch& batch) {
    batch = {.progress = 0.5, .checksum = 7};
    batch.inputs.numbers = Tensor(allocator(), Place::host(), DType::kFloat32, {0, 3});
  };
  BufferedReader reader = buffer(source);
  reader.start({});
  const Batch batch = reader.next().value();
  EXPECT_EQ(batch.inputs.numbers.shape(), Shape({0, 3}));
  EXPECT_EQ(batch.inputs.numbers.place(), device().place());
  EXPECT_FALSE(batch.inputs.labels);
  EXPECT_EQ(batch.progress, 0.5);
  EXPECT_EQ(batch.checksum, 7);
}

TEST_P(ReaderContract, ATensorOnTheTargetIsShared) {
  const Tensor there = rig().upload(std::vector{1.0F});
  NumberedReader source(allocator(), kRows);
  source.on_batch = [&](Batch& batch) { batch.inputs.labels = there; };
  BufferedReader reader = buffer(source);
  reader.start({});
  EXPECT_EQ(reader.next().value().inputs.labels.buffer(), there.buffer());
}

TEST_P(ReaderContract, ItReadsAheadByItsDepthAndNoFurther) {
  TaskPool one_thread(1);
  NumberedReader source(allocator(), 20 * kRows);
  BufferedReader reader(source, device(), compute(), allocator(), one_thread, {.depth = 3});
  reader.start({});
  for (int taken = 0; taken < 3; ++taken) {
    run_background_work(one_thread);
    EXPECT_EQ(source.reads, taken + 3);
    reader.next();
  }
  EXPECT_EQ(reader.seconds_waited(), 0);
}

TEST_P(ReaderContract, ASlotIsReusedOnlyOnceComputeIsDoneWithIt) {
  LateStream late(compute());
  NumberedReader source(allocator(), 40 * kRows);
  Consumer consumer(rig(), source);
  BufferedReader reader(source, device(), late, allocator(), pool(), {.depth = 2});
  reader.start({});
  consumer.take(reader, 3);
  EXPECT_EQ(late.host_waits(), 0);
  // Compute is now a whole ring behind, so the host waits: once a batch, not once a tensor.
  for (int64_t i = 3; i < 40; ++i) consumer.take(reader.next(), {.batches = i});
  EXPECT_EQ(late.host_waits(), 37);
}

TEST_P(ReaderContract, MemoryIsReusedAndTheHostNeverWaitsIfComputeKeepsUp) {
  LateStream late(compute());
  NumberedReader source(allocator(), 200 * kRows);
  BufferedReader reader(source, device(), late, allocator(), pool(), {.depth = 2});
  reader.start({});
  while (reader.next()) late.catch_up();
  EXPECT_EQ(late.host_waits(), 0);
  // Two are ready, one is with the consumer, and one or two are not yet seen to be done with.
  constexpr size_t kBatchBytes = 9 * kRows * 2 * sizeof(int32_t) + 64;
  EXPECT_LE(allocator().peak(device().staging_place()), 5 * kBatchBytes);
  EXPECT_LE(allocator().peak(device().place()), 5 * kBatchBytes);
}

TEST_P(ReaderContract, ABatchThatIsKeptIsNeverOverwritten) {
  NumberedReader source(allocator(), 10 * kRows);
  Consumer consumer(rig(), source);
  BufferedReader reader = buffer(source, {.depth = 1});
  reader.start({});
  const std::optional<Batch> kept = reader.next();
  for (int64_t i = 1; i < 10; ++i) consumer.take(reader.next(), {.batches = i});
  consumer.take(kept, {});
  compute().synchronize();
}

TEST_P(ReaderContract, AnExceptionArrivesAtItsBatchsTurnAndLastsUntilARestart) {
  NumberedReader source(allocator(), 6 * kRows);
  source.on_batch = [](const Batch& batch) {
    if (batch.next == Position{.batches = 3}) throw InputError("line 130 is ragged");
  };
  TaskPool one_thread(1);
  Consumer consumer(rig(), source);
  BufferedReader reader(source, device(), compute(), allocator(), one_thread);
  reader.start({});
  run_background_work(one_thread);
  consumer.take(reader, 2);
  EXPECT_THAT([&] { reader.next(); }, ThrowsMessage<InputError>(HasSubstr("line 130")));
  EXPECT_THROW(reader.next(), InputError);
  EXPECT_EQ(source.reads, 3);
  reader.start({.pass = 1});
  consumer.take(reader, 6, 1);
}

TEST_P(ReaderContract, ShutdownLeavesNoReadInFlight) {
  NumberedReader source(allocator(), 9 * kRows);
  std::latch reading(1);
  std::atomic<bool> finished = false;
  source.on_batch = [&](const Batch& batch) {
    if (batch.next.batches > 1) return;
    reading.count_down();
    std::this_thread::sleep_for(30ms);
    finished = true;
  };
  BufferedReader reader = buffer(source);
  reader.start({});
  reading.wait();
  reader.shutdown();
  EXPECT_TRUE(finished);
  EXPECT_FALSE(reader.next());
  expect_all_memory_back();
}

TEST_P(ReaderContract, ShutdownAndDestructionWaitForCopiesAndForCompute) {
  for (const bool shuts_down : {true, false}) {
    TaskPool one_thread(1);
    NumberedReader source(allocator(), 9 * kRows);
    Consumer consumer(rig(), source);
    BufferedReader reader(source, device(), compute(), allocator(), one_thread);
    reader.start({});
    consumer.take(reader, 1);
    run_background_work(one_thread);
    if (shuts_down) reader.shutdown();
  }
  expect_all_memory_back();
}

TEST_P(ReaderContract, AnyOrderOfCallsGivesWhatTheSourceWould) {
  constexpr int64_t kBatches = 6;
  for (int seed = 0; seed < 6; ++seed) {
    Random random(seed);
    NumberedReader source(allocator(), kBatches * kRows - 5);
    Consumer consumer(rig(), source);
    BufferedReader reader = buffer(source, {.depth = 1 + seed / 2, .pin_only = seed % 2 == 1});
    Position at{.batches = kBatches};
    for (int call = 0; call < 100; ++call) {
      if (const uint64_t choice = random.below(10); choice < 2) {
        at = {.pass = call, .batches = static_cast<int64_t>(random.below(kBatches))};
        reader.start(at);
      } else if (choice == 2) {
        reader.shutdown();
        at.batches = kBatches;
      } else if (at.batches < kBatches) {
        consumer.take(reader.next(), at);
        ++at.batches;
      } else {
        EXPECT_FALSE(reader.next());
      }
    }
  }
  expect_all_memory_back();
}

TEST_P(ReaderContract, AnotherThreadMayShutItDown) {
  NumberedReader source(allocator(), int64_t{1} << 40);
  BufferedReader reader = buffer(source);
  for (int round = 0; round < 20; ++round) {
    reader.start({});
    const std::jthread other([&] { reader.shutdown(); });
    for (int64_t read = 1; const std::optional<Batch> batch = reader.next(); ++read) {
      ASSERT_EQ(batch->next.batches, read);
    }
  }
  expect_all_memory_back();
}

TEST_P(ReaderContract, WaitingIsReportedAndTraced) {
  Recording recording;
  TaskPool one_thread(1);
  NumberedReader source(allocator(), kRows);
  source.on_batch = [](Batch&) { std::this_thread::sleep_for(5ms); };
  BufferedReader reader(source, device(), compute(), allocator(), one_thread, {},
                        recording.tracer());
  reader.start({});
  reader.next();
  EXPECT_GE(reader.seconds_waited(), 0.005);
  for (const char* name : {R"("reader")", "read batch", "stage batch", "wait for input"}) {
    EXPECT_THAT(recording.text(), HasSubstr(name));
  }
}

TEST_P(ReaderContract, ADepthOfZeroIsRefused) {
  NumberedReader source(allocator(), 0);
  EXPECT_THAT([&] { buffer(source, {.depth = 0}); },
              ThrowsMessage<InputError>(HasSubstr("--prefetch")));
}

// With one thread, every allocation of the reader, the pool and the tracer has its turn to fail.
TEST(BufferedReader, RunningOutOfMemoryAnywhereEndsThePassAndAllowsAnother) {
  CpuDevice cpu;
  const auto compute = cpu.make_stream("compute");
  Allocator allocator;
  Tracer tracer("/dev/null");
  TaskPool one_thread(1, &tracer);
  NumberedReader source(allocator, 6 * kRows);
  BufferedReader reader(source, cpu, *compute, allocator, one_thread, {.depth = 2}, &tracer);
  const auto batches_in_a_pass = [&] {
    int batches = 0;
    for (reader.start({}); reader.next();) ++batches;
    return batches;
  };
  int batches = 0;
  for (int64_t successes = 0; batches == 0; ++successes) {
    try {
      const FailingNew failing(successes);
      batches = batches_in_a_pass();
    } catch (const std::bad_alloc&) {
      ASSERT_EQ(batches_in_a_pass(), 6) << "after " << successes << " allocations";
    }
  }
  EXPECT_EQ(batches, 6);
  reader.shutdown();
  EXPECT_EQ(allocator.used(Place::host()), 0);
  {
    const FailingNew failing(0);
    tracer.span("a new track", "lost", {}, {});
  }
  EXPECT_THROW(tracer.close(), IoError);
}

INSTANTIATE_TEST_SUITE_P(On, ReaderContract, all_devices(), device_name);

}  // namespace
}  // namespace spate
