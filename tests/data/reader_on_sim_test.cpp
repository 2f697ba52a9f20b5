// What only the simulated device can show of the buffered reader: delays, failures and peers.

#include "spate/data/buffered_reader.h"
#include "tests/data/consumer.h"
#include "tests/device/gate.h"
#include "tests/device/recording.h"

namespace spate {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

BufferedReader buffer_on(Rig& rig, Reader& source, const BufferOptions& options = {}) {
  return {source, rig.device(), rig.compute(), rig.allocator(), rig.pool(), options};
}

// Lets a test hold back the streams that the reader makes.
class GatedDevice final : public Device {
 public:
  explicit GatedDevice(Device& real) : real_(real) {}

  std::string name() const override { return "gated"; }
  Place place() const override { return real_.place(); }
  SystemMemory& memory() override { return real_.memory(); }
  SystemMemory& pinned_memory() override { return real_.pinned_memory(); }
  std::unique_ptr<Stream> make_stream(std::string_view track) override {
    std::unique_ptr<Stream> stream = real_.make_stream(track);
    gate.emplace(*stream);
    return stream;
  }

  std::optional<Gate> gate;

 private:
  Device& real_;
};

TEST(ReaderOnSim, ComputeWaitsForTheCopyAndTheHostDoesNot) {
  Rig rig(open_test_backend("sim"));
  GatedDevice device(rig.device());
  NumberedReader source(rig.allocator(), 9 * NumberedReader::kRows);
  Consumer consumer(rig, source);
  BufferedReader reader(source, device, rig.compute(), rig.allocator(), rig.pool());
  const Gate no_copy_runs = *std::move(device.gate);
  reader.start({});
  consumer.take(reader, 4);
  EXPECT_FALSE(rig.compute().record()->fired());
}

TEST(ReaderOnSim, BatchesAreRightUnderManyDelays) {
  for (int seed = 0; seed < 16; ++seed) {
    Rig rig(open_test_backend("sim", seed), {.fill = true}, 1 + seed % 3);
    NumberedReader source(rig.allocator(), 20 * NumberedReader::kRows);
    Consumer consumer(rig, source);
    BufferedReader reader = buffer_on(rig, source, {.depth = 1 + seed % 4});
    reader.start({});
    consumer.take(reader, 20);
  }
}

TEST(ReaderOnSim, ATensorOnAnotherDeviceIsCopiedAcross) {
  Rig rig(open_test_backend("sim"));
  SimDevice peer({.index = 1}, nullptr, &dynamic_cast<SimDevice&>(rig.device()));
  Allocator far({&peer});
  const auto far_stream = peer.make_stream("far");
  NumberedReader source(rig.allocator(), 5 * NumberedReader::kRows);
  source.on_batch = [&](Batch& batch) {
    const Tensor host = batch.inputs.numbers;
    batch.inputs.numbers = Tensor(far, peer.place(), host.type(), host.shape());
    far_stream->copy(host.bytes(), batch.inputs.numbers.bytes());
    far_stream->synchronize();
  };
  Consumer consumer(rig, source);
  BufferedReader reader = buffer_on(rig, source);
  reader.start({});
  for (int64_t i = 0; i < 5; ++i) {
    Batch batch = reader.next().value();
    EXPECT_EQ(batch.inputs.numbers.place(), rig.device().place());
    consumer.take(std::move(batch), {.batches = i});
  }
}

TEST(ReaderOnSim, AFailedCopyReachesTheConsumerAndLeaksNothing) {
  Rig rig(open_sim({}, {.copies_before_failure = 30}));
  const auto read_all = [&] {
    NumberedReader source(rig.allocator(), 9 * NumberedReader::kRows);
    BufferedReader reader = buffer_on(rig, source);
    reader.start({});
    while (reader.next()) continue;
  };
  EXPECT_THAT(read_all, ThrowsMessage<DeviceError>(HasSubstr("copy stream")));
  for (const MemoryUsage& usage : rig.allocator().usage()) EXPECT_EQ(usage.used, 0);
}

TEST(ReaderOnSim, RunningOutOfMemoryHalfWayThroughABatchFreesNothingEarly) {
  Rig rig(open_sim({}, {.allocations_before_failure = 12}), {.system = true});
  NumberedReader source(rig.allocator(), 9 * NumberedReader::kRows);
  Consumer consumer(rig, source);
  BufferedReader reader = buffer_on(rig, source);
  reader.start({});
  consumer.take(reader, 1);
  EXPECT_THROW(reader.next(), OutOfMemory);
}

TEST(ReaderOnSim, CopiesHaveATrackInTheTrace) {
  Recording recording;
  Rig rig(open_sim({.tracer = recording.tracer()}));
  NumberedReader source(rig.allocator(), 1);
  BufferedReader reader = buffer_on(rig, source);
  reader.start({});
  reader.next();
  reader.shutdown();
  EXPECT_THAT(recording.text(), HasSubstr(R"("thread_name","args":{"name":"copy"})"));
}

}  // namespace
}  // namespace spate
