#include "spate/job/run/table_home.h"

#include "spate/allreduce/sharded_embeddings.h"
#include "spate/job/run/connect.h"
#include "spate/rpc/remote_store.h"
#include "spate/rpc/remote_table.h"

namespace spate {
namespace {

// Among ranks, all of a key's pulls and pushes go through the rank that holds it. So a pull sees
// every earlier push, summed and applied once, wherever that rank keeps the row.
class SharedRows {
 public:
  SharedRows(Embeddings& own, Communicator& ranks, Wire wire) : own_(own) {
    if (ranks.rank().count > 1) sharded_.emplace(own, ranks, wire);
  }

  Embeddings& rows() { return sharded_ ? *sharded_ : own_; }
  int64_t bytes_sent() const { return sharded_ ? sharded_->bytes_sent() : 0; }

 private:
  Embeddings& own_;
  std::optional<ShardedEmbeddings> sharded_;
};

class LocalTable final : public TableHome {
 public:
  LocalTable(TableOptions part, Wire wire, Runtime& runtime)
      : runtime_(runtime),
        options_(std::move(part)),
        table_(std::in_place, options_, runtime.allocator(), runtime.pool()),
        shared_(*table_, runtime.ranks(), wire) {}

  Embeddings& rows() override { return shared_.rows(); }
  // The new table is where the old one was, so references to it hold.
  void clear() override { table_.emplace(options_, runtime_.allocator(), runtime_.pool()); }
  void load(const ModelReader& saved, const std::stop_token& stop) override {
    const Span span(runtime_.tracer(), "load");
    saved.load_table(*table_, runtime_.allocator(), runtime_.pool(), stop);
  }
  void begin_pass(int64_t pass) override { table_->count_sightings(pass == 0); }
  TableToSave checkpoint() override { return *table_; }
  Best best(int64_t /*pass*/) override { return {*table_, table_->usage(), table_->digest()}; }
  int64_t bytes_sent() const override { return shared_.bytes_sent(); }

 private:
  Runtime& runtime_;
  TableOptions options_;
  std::optional<Table> table_;
  SharedRows shared_;
};

// The run starts the servers afresh, from its own folder if it resumes. The first rank does all the
// loading and copying.
class ServedTable final : public TableHome {
 public:
  ServedTable(RunContext& run, const TableOptions& table)
      : run_(run),
        options_(table),
        runtime_(run.runtime),
        ranks_(run.ranks),
        servers_(connect(run.options, run.observer, run.observer.stop_token())),
        store_(*servers_, nullptr, runtime_.allocator(), runtime_.pool()),
        table_(*servers_, sender_, table.width(), RemoteTable::Steps::kCaller,
               run.options.row_wire()),
        shared_(table_, ranks_, run.options.row_wire()) {
    start_job();
  }

  // However the run ends, what it has to keep is in its own folder.
  ~ServedTable() override {
    try {
      if (ranks_.rank().is_first()) store_.release();
    } catch (const std::exception&) {
      return;  // the next job then needs --replace
    }
  }

  Embeddings& rows() override { return shared_.rows(); }

  void clear() override {
    on_first_rank([&] { store_.release(); });
    start_job();
  }

  void load(const ModelReader& saved, const std::stop_token& stop) override {
    const Span span(runtime_.tracer(), "load");
    on_first_rank([&] { store_.load_table(saved, kAttempt, stop); });
  }

  void begin_pass(int64_t pass) override {
    sender_.pass = pass;
    if (!std::exchange(begun_, true)) on_first_rank([&] { store_.save(); });
  }

  void verify() override {
    if (ranks_.sum(int64_t{servers_->confirm(sender_) ? 0 : 1}) == 0) return;
    throw LostUpdates("a server has restarted, and lost some of this run's updates");
  }

  // Saves are verified afterwards, since a server might restart just before one.
  TableToSave checkpoint() override {
    CopiedTable table;
    on_first_rank([&] { table = store_.fetch_checkpoint().table; });
    verify();
    return table;
  }

  Best best(int64_t pass) override {
    Fetched kept;
    on_first_rank([&] {
      store_.keep(pass);
      std::optional<Fetched> fetched = store_.fetch_best(pass);
      if (!fetched) throw PeerError("a server has lost the model that it was asked to keep.");
      kept = *std::move(fetched);
    });
    verify();
    return {kept.table, kept.table.saved.usage, kept.table_digest};
  }

  int64_t bytes_sent() const override { return shared_.bytes_sent() + table_.bytes_moved(); }

 private:
  static constexpr int64_t kAttempt = 1;

  void start_job() {
    servers_->set_job(ranks_.gather(random_id()).front());
    const uint64_t owner = std::hash<std::string>()(
        std::filesystem::weakly_canonical(std::filesystem::absolute(run_.options.out)));
    on_first_rank([&] {
      store_.create(options_, run_.plan->optimizer, {kAttempt, run_.options.replace, owner});
    });
    sender_.sequences.clear();
    begun_ = false;
  }

  // No rank has a push on its way meanwhile.
  void on_first_rank(FunctionRef<void()> work) {
    ranks_.barrier();
    if (ranks_.rank().is_first()) work();
    ranks_.barrier();
  }

  const RunContext& run_;
  TableOptions options_;
  Runtime& runtime_;
  Communicator& ranks_;
  std::unique_ptr<Servers> servers_;
  RemoteStore store_;
  Sender sender_;
  RemoteTable table_;
  SharedRows shared_;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<TableHome> local_table(TableOptions table, const Options& options,
                                       Runtime& runtime) {
  table.part = runtime.ranks().rank();
  table.max_bytes = divide_up(table.max_bytes, table.part.count);
  return std::make_unique<LocalTable>(std::move(table), options.row_wire(), runtime);
}

std::unique_ptr<TableHome> served_table(RunContext& run) {
  const Plan& plan = *run.plan;
  return std::make_unique<ServedTable>(run, table_to_train(plan.card.schema, plan.options));
}

}  // namespace spate
