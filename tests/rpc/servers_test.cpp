// Real servers on loopback, and the clients that reach them.

#include <ranges>

#include "spate/rpc/remote_dense.h"
#include "spate/rpc/remote_queue.h"
#include "spate/rpc/remote_store.h"
#include "spate/rpc/remote_table.h"
#include "tests/downpour/waiting.h"
#include "tests/embedding/embeddings_contract.h"
#include "tests/io/model/folder_fixture.h"

namespace spate::test {
namespace {

// So small that nearly everything travels in several pieces.
constexpr size_t kTinyPiece = 4 * kKiB;

class Cluster {
 public:
  Cluster(int count, Allocator& allocator, TaskPool& pool)
      : allocator_(allocator),
        pool_(pool),
        addresses_(count, Address{"127.0.0.1"}),
        running_(count) {
    for (int server = 0; server < count; ++server) start(server);
    servers_ = connect();
    servers_->set_job(random_id());
  }
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() {
    running_.clear();
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  void stop(int server) {
    running_[server]->stop();
    crash(server);
  }
  void crash(int server) { running_[server].reset(); }
  void start(int server) {
    running_[server] = std::make_unique<Server>(
        ServerOptions{
            .folder = folder(server), .listen = addresses_[server], .checkpoint_seconds = INFINITY},
        pool_);
    addresses_[server] = *running_[server]->address();
  }
  fs::path folder(int server) const { return folder_ / std::to_string(server); }
  std::string address(int server) const { return format_as(addresses_[server]); }

  std::unique_ptr<Servers> connect(const RetryOptions& retries = {}) const {
    return std::make_unique<Servers>(addresses_,
                                     ClientOptions{.retries = retries, .piece_bytes = kTinyPiece});
  }
  Servers& servers() { return *servers_; }
  RemoteStore store(const DenseLayout* layout = nullptr) {
    return {*servers_, layout, allocator_, pool_};
  }

 private:
  Allocator& allocator_;
  TaskPool& pool_;
  fs::path folder_ = fs::temp_directory_path() / fmt::format("spate-{}", random_id());
  std::vector<Address> addresses_;
  std::vector<std::unique_ptr<Server>> running_;
  std::unique_ptr<Servers> servers_;
};

class ServedTable final : public Embeddings {
 public:
  ServedTable(int servers, const TableOptions& options, Allocator& allocator, TaskPool& pool)
      : cluster(servers, allocator, pool),
        table_(cluster.servers(), sender, options.width(), RemoteTable::Steps::kCaller) {
    cluster.store().create(options, {}, {});
  }

  int64_t width() const override { return table_.width(); }
  void pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
            std::span<float> rows) override {
    table_.pull(keys, spaces, rows);
  }
  void look_up(std::span<const uint64_t> keys, std::span<float> rows) override {
    table_.look_up(keys, rows);
  }
  Changed push(const KeyCounts& seen, std::span<const float> gradients, int64_t step) override {
    return table_.push(seen, gradients, step);
  }

  Cluster cluster;
  Sender sender;

 private:
  RemoteTable table_;
};

std::unique_ptr<Embeddings> make_served(const TableOptions& options, Allocator& allocator,
                                        TaskPool& pool) {
  return std::make_unique<ServedTable>(2, options, allocator, pool);
}

INSTANTIATE_TEST_SUITE_P(Servers, EmbeddingsContract, testing::Values(&make_served));

class ServersTest : public FolderTest {
 protected:
  const TableOptions churning = {.min_count = {1, 2, 3},
                                 .eviction = {.sweep_every = 5, .max_unseen_steps = 8}};
  const std::vector<uint64_t> all_keys = key_range(0, 20'000);
  const NamedTensors some = {{"steps", Tensor::of(allocator, std::array{1.0F})}};
};

TEST_F(ServersTest, ATableMovesFromThreeServersToTwoAndGoesOnAsALocalOneDoes) {
  Table local(churning, allocator, pool);
  train(local, 0, 40);

  ServedTable three(3, churning, allocator, pool);
  {
    ModelWriter writer(scratch / "out", pool);
    for (int64_t step = 0; step < 30; step += 2) {
      train(three, step, step + 2);
      writer.commit_checkpoint({some, some, three.cluster.store().fetch_checkpoint().table}, {},
                               {});
    }
  }
  const ModelReader saved(scratch / "out", Saved::kCheckpoint);
  saved.verify(pool);
  ServedTable two(2, churning, allocator, pool);
  two.cluster.store().load_table(saved, 1, {});
  train(two, 30, 40);
  EXPECT_EQ(look_up(two, all_keys), look_up(local, all_keys));
  two.cluster.store().keep(0);
  EXPECT_EQ(two.cluster.store().fetch_best(0)->table_digest, local.digest());
}

TEST_F(ServersTest, CallsWaitForAServerThatRestartsFromItsCheckpoint) {
  ServedTable served(2, {}, allocator, pool);
  const Sightings seen{key_range(0, 500)};
  push(served, seen, 0);
  const std::vector<float> saved = look_up(served, seen.keys);
  served.cluster.store().save();
  served.cluster.crash(1);

  // As if the answers to the last push had been lost.
  served.sender.sequences.clear();
  auto again = std::async(std::launch::async, [&] { push(served, seen, 0); });
  EXPECT_TRUE(is_waiting(again));
  served.cluster.start(1);
  again.get();
  EXPECT_EQ(look_up(served, seen.keys), saved);
}

TEST_F(ServersTest, ACheckpointShowsAsDoneOnlyTheWindowsThatEveryServerHas) {
  Cluster cluster(2, allocator, pool);
  RemoteQueue queue(cluster.servers(), {}, {.windows = 4}, false);
  const DenseLayout layout(some, 2, kTinyPiece);
  RemoteStore store = cluster.store(&layout);
  const Lease set_up = queue.take(0);
  store.create({}, {}, {});
  store.save();
  queue.finish(set_up, {});

  Sender sender;
  RemoteTable rows(cluster.servers(), sender, TableOptions().width(), RemoteTable::Steps::kServers);
  const auto train_window = [&](const std::function<void()>& half_way) {
    const Lease lease = queue.take(0);
    const Sender::Sequences before = sender.sequences;
    push(rows, {key_range(0, 50)}, 0);
    half_way();
    push(rows, {key_range(0, 50)}, 0);
    cluster.servers().confirm(sender, before, lease.number);
    queue.finish(lease, {});
  };
  train_window([&] {
    cluster.stop(1);
    cluster.start(1);
  });
  train_window([&] { store.save(); });
  train_window([&] {
    cluster.crash(1);
    cluster.start(1);
  });
  train_window([] {});

  using enum JobProgress::Window;
  JobProgress copied = JobProgress::restore(store.fetch_checkpoint().state);
  copied.fit_windows(4);
  EXPECT_THAT(copied.windows, testing::ElementsAre(kSaved, kLost, kLost, kSaved));
}

TEST_F(ServersTest, AServerThatIsGoneOrHasLostItsFolderIsNamed) {
  ServedTable served(2, {}, allocator, pool);
  Cluster& cluster = served.cluster;
  const auto names_it = testing::ThrowsMessage<PeerError>(testing::HasSubstr(cluster.address(1)));
  cluster.crash(1);
  EXPECT_THAT([&] { cluster.connect({.failures = 2, .seconds = 0.05})->inspect(1); }, names_it);
  fs::remove_all(cluster.folder(1));
  cluster.start(1);
  EXPECT_THAT([&] { pull(served, {key_range(0, 50)}); }, names_it);
}

TEST_F(ServersTest, HalfALoadIsNeverSaved) {
  ServedTable served(1, table.options(), allocator, pool);
  train_to(10);
  {
    ModelWriter writer(scratch / "base", pool);
    finish(writer);
  }
  const ModelReader base(scratch / "base");
  RemoteStore store = served.cluster.store();
  store.load_table(base, 1, {});
  served.cluster.stop(0);
  served.cluster.start(0);
  EXPECT_THROW(store.save(), Gone);

  store.create(table.options(), {}, {.attempt = 2});
  store.save();
  EXPECT_THROW(store.load_table(base, 2, {}), InputError);
}

TEST_F(ServersTest, AWorkerJoinsAgainIfTheFirstServerRestartsDuringSetUp) {
  Cluster cluster(1, allocator, pool);
  RemoteQueue queue(cluster.servers(), {}, {}, false);
  EXPECT_EQ(queue.take(0).kind, Lease::Kind::kSetUp);
  cluster.crash(0);
  cluster.start(0);
  EXPECT_TRUE(eventually([&] { return queue.take(0).kind == Lease::Kind::kSetUp; }));
}

TEST_F(ServersTest, ASynchronousJobThatHasNotEndedIsNotTakenOverByAnother) {
  ServedTable served(1, {}, allocator, pool);
  push(served, {{1}}, 0);
  const auto other = served.cluster.connect();
  other->set_job(random_id());
  RemoteStore store(*other, nullptr, allocator, pool);
  EXPECT_THAT([&] { store.create({}, {}, {.owner = 7}); }, refused_with("--replace"));
  served.cluster.store().release();
  store.create({}, {}, {.owner = 7});
  EXPECT_THROW(push(served, {{1}}, 1), Gone);
}

TEST_F(ServersTest, ALateRequestToKeepAPassDoesNotReplaceTheBest) {
  ServedTable served(1, {}, allocator, pool);
  RemoteStore store = served.cluster.store();
  push(served, {{1}}, 0);
  store.keep(0);
  served.sender.pass = 2;
  push(served, {{2}}, 1);
  store.keep(0);
  store.keep(1);
  EXPECT_FALSE(store.fetch_best(1));
  served.cluster.crash(0);
  served.cluster.start(0);
  EXPECT_EQ(store.fetch_best(0)->table.saved.usage.rows, 1);
}

TEST_F(ServersTest, TheyGoBackToTheirBestOnceAndStayThereThroughARestart) {
  Table local(churning, allocator, pool);
  train(local, 0, 30);

  ServedTable served(2, churning, allocator, pool);
  RemoteStore store = served.cluster.store();
  train(served, 0, 20);
  store.keep(0);
  served.sender.pass = 1;
  train(served, 20, 50);
  store.close_pass(1);
  EXPECT_THROW(store.rewind(1, 2), Gone);
  store.rewind(0, 2);
  train(served, 50, 52);  // late, and so dropped
  served.cluster.crash(1);
  served.cluster.start(1);

  served.sender.pass = 2;
  served.sender.final = true;
  train(served, 20, 30);
  store.rewind(0, 2);
  EXPECT_EQ(look_up(served, all_keys), look_up(local, all_keys));
}

TEST_F(ServersTest, ABestThatWasSetAsideDuringSetUpCanBeGoneBackTo) {
  TableOptions uncapped = table.options();
  uncapped.max_bytes = 0;  // or each server would evict down to its half
  ServedTable served(2, uncapped, allocator, pool);
  train_to(10);
  {
    ModelWriter writer(scratch / "best", pool);
    finish(writer);
  }
  RemoteStore store = served.cluster.store();
  store.load_table(ModelReader(scratch / "best"), 1, {});
  store.set_aside(3, 1);
  store.set_aside(3, 1);  // as if the answer had been lost
  push(served, {{1}}, 0);
  EXPECT_EQ(store.fetch_checkpoint().table.saved.usage.rows, 1);
  EXPECT_EQ(store.fetch_best(3)->table_digest, table.digest());
  store.rewind(3, 5);
  EXPECT_EQ(look_up(served, all_keys), look_up(table, all_keys));
}

TEST_F(ServersTest, DenseWeightsAndTheirMomentsMoveToAnotherNumberOfServers) {
  const NamedTensors first = {{"w", Tensor::of(allocator, std::vector(3000, 0.5F))}};
  const auto update = [&](int servers, const Fetched& from, int pushes) {
    Cluster cluster(servers, allocator, pool);
    const DenseLayout layout(first, servers, kTinyPiece);
    RemoteStore store = cluster.store(&layout);
    store.create({}, {}, {});
    store.load_dense(from.dense, from.state, 1);
    std::vector<float> gradient(3000);
    for (size_t i = 0; i < gradient.size(); ++i) gradient[i] = static_cast<float>(i) - 1000;
    Sender sender;
    RemoteDenseSink sink(cluster.servers(), sender, layout.cut());
    while (pushes-- > 0) sink.push(layout.join({{"w", Tensor::of(allocator, gradient)}}), 1);
    return store.fetch_checkpoint();
  };
  const Fetched unbroken = update(1, {.dense = first}, 5);
  const Fetched moved = update(2, update(3, {.dense = first}, 2), 3);
  EXPECT_LT(unbroken.dense.at("w").host<float>().back(), 0.5F);
  EXPECT_THAT(moved.dense.at("w").host<float>(),
              testing::Pointwise(testing::FloatNear(1e-6F), unbroken.dense.at("w").host<float>()));
  EXPECT_THAT(moved.state.at(Optimizer::kSteps).host<int64_t>(), testing::ElementsAre(5));
}

TEST_F(ServersTest, AWorkerThatDiffersIsRefusedWithTheDifference) {
  const Cluster cluster(1, allocator, pool);
  const auto first = cluster.connect();
  const RemoteQueue queue(*first, {{"--dim", "16"}, {"the column a", "ID"}}, {}, false);
  EXPECT_THAT([&] { RemoteQueue(*cluster.connect(), {{"--dim", "8"}}, {}, false); },
              refused_with("--dim is 8 here but 16 in the job", "the column a is absent here"));
}

TEST_F(ServersTest, AnOptionThatIsNewerThanAJobIsUnsetInIt) {
  const Cluster cluster(1, allocator, pool);
  const auto first = cluster.connect();
  const RemoteQueue queue(*first, {{"--dim", "16"}}, {}, false);
  const auto join = [&](const std::string& value) {
    RemoteQueue(*cluster.connect(), {{"--dim", "16"}, {"--new", value}}, {}, false);
  };
  EXPECT_NO_THROW(join("unset"));
  EXPECT_THROW(join("1"), InputError);
}

}  // namespace
}  // namespace spate::test
