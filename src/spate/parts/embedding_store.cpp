#include "spate/parts/embedding_store.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "spate/io/model/model_writer.h"
#include "spate/job/run/connect.h"
#include "spate/job/run/plan.h"
#include "spate/rpc/remote_store.h"
#include "spate/rpc/remote_table.h"

namespace spate {
namespace {

struct SavedSection {
  Section section;
  std::string_view prefix;
};
constexpr std::array<SavedSection, 2> kSavedSections = {
    {{Section::kRows, "rows."}, {Section::kCandidates, "candidates."}}};

TableOptions table_of(Options options, const std::optional<Schema>& schema) {
  options.model = "mlp";  // whose rows are vectors and nothing else
  TableOptions table = table_to_train(schema.value_or(Schema()), options);
  if (options.sparse_lr == 0) table.rate = TableOptions().rate;
  if (!schema) table.min_count = {options.min_count};
  return table;
}

NamedTensors tensors_of(const Table& table, Allocator& allocator) {
  const Table::Frozen frozen(table);
  NamedTensors saved = {{"step", Tensor::of(allocator, std::array{frozen.last_step()})}};
  for (const auto& [section, prefix] : kSavedSections) {
    const int64_t rows = frozen.count(section, std::nullopt);
    int64_t done = 0;
    frozen.save(section, std::nullopt, {}, [&](const NamedTensors& piece) {
      const int64_t end = done + piece.at("key").rows();
      for (const auto& [name, some] : piece) {
        Tensor& all = saved[fmt::format("{}{}", prefix, name)];
        if (!all) all = {allocator, Place::host(), some.type(), some.shape().with_rows(rows)};
        std::ranges::copy(some.bytes(), all.slice(done, end).bytes().begin());
      }
      done = end;
    });
  }
  return saved;
}

void fill_table(Table& table, const NamedTensors& saved) {
  table.restore_step(saved_tensor(saved, "step", DType::kInt64, Shape{1}).host<int64_t>()[0]);
  for (const auto& [section, prefix] : kSavedSections) {
    NamedTensors piece;
    for (const auto& [name, tensor] : saved) {
      if (name.starts_with(prefix)) piece[name.substr(prefix.size())] = tensor;
    }
    table.restore(section, piece);
  }
}

// A table goes to and from servers as a model's files, so it passes through a folder.
class Transit {
 public:
  Transit() : folder_(std::filesystem::temp_directory_path() / "spate-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr)
      throw IoError("cannot make {}: {}", folder_, std::generic_category().message(errno));
  }
  Transit(const Transit&) = delete;
  Transit& operator=(const Transit&) = delete;
  ~Transit() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  ModelReader carry(TableToSave table, TaskPool& pool) const {
    ModelWriter writer(folder_, pool);
    writer.save_best({{}, {}, std::move(table)});
    writer.commit_model(nlohmann::json::object());
    return ModelReader(folder_);
  }

 private:
  std::string folder_;
};

}  // namespace

class EmbeddingStore::Home {
 public:
  virtual ~Home() = default;

  virtual Embeddings& table() = 0;
  virtual int64_t rows() = 0;
  virtual void push(const KeyCounts& seen, std::span<const float> gradients, int64_t pass) = 0;
  virtual NamedTensors save() = 0;
  virtual void replace(std::unique_ptr<Table> table) = 0;
};

class EmbeddingStore::Local final : public Home {
 public:
  Local(const TableOptions& table, Runtime& runtime)
      : allocator_(runtime.allocator()),
        table_(std::make_unique<Table>(table, allocator_, runtime.pool())) {}

  Embeddings& table() override { return *table_; }
  int64_t rows() override { return table_->rows(); }
  void push(const KeyCounts& seen, std::span<const float> gradients, int64_t pass) override {
    table_->count_sightings(pass == 0);
    table_->push(seen, gradients, steps_++);
  }
  NamedTensors save() override { return tensors_of(*table_, allocator_); }
  void replace(std::unique_ptr<Table> table) override {
    table_ = std::move(table);
    steps_ = table_->last_step() + 1;
  }

 private:
  Allocator& allocator_;
  std::unique_ptr<Table> table_;
  int64_t steps_ = 0;
};

class EmbeddingStore::Served final : public Home {
 public:
  Served(const TableOptions& table, const Options& options, std::optional<uint64_t> shared_job,
         Runtime& runtime, Observer& observer)
      : options_(table),
        shared_job_(shared_job),
        runtime_(runtime),
        servers_(connect(options, observer, observer.stop_token())),
        store_(*servers_, nullptr, runtime.allocator(), runtime.pool()),
        table_(*servers_, sender_, table.width(), RemoteTable::Steps::kServers,
               options.row_wire()) {
    claim(shared_job.value_or(random_id()), options.replace);
    store_.save();  // a server that restarts knows the job by this
  }

  ~Served() override {
    try {
      if (!shared_job_) store_.release();
    } catch (const std::exception&) {
      return;  // the next job then needs --replace
    }
  }

  Embeddings& table() override { return table_; }

  int64_t rows() override {
    int64_t rows = 0;
    for (int server = 0; server < servers_->count(); ++server)
      rows += servers_->inspect(server).table_rows;
    return rows;
  }

  void push(const KeyCounts& seen, std::span<const float> gradients, int64_t pass) override {
    sender_.pass = pass;
    table_.push(seen, gradients, 0);
  }

  NamedTensors save() override {
    Table table(options_, runtime_.allocator(), runtime_.pool());
    Transit()
        .carry(store_.fetch_checkpoint().table, runtime_.pool())
        .load_table(table, runtime_.allocator(), runtime_.pool());
    return tensors_of(table, runtime_.allocator());
  }

  // Servers empty a table that has been trained only to make way for another job.
  void replace(std::unique_ptr<Table> table) override {
    const ModelReader files = Transit().carry(*table, runtime_.pool());
    store_.release();
    claim(random_id(), false);
    if (shared_job_) {
      store_.save();  // or the next would be taken for a delta of the old table
      store_.release();
      claim(*shared_job_, false);
    }
    store_.load_table(files, kAttempt, {});
    store_.save();
  }

 private:
  static constexpr int64_t kAttempt = 1;

  void claim(uint64_t job, bool replace) {
    servers_->set_job(job);
    store_.create(options_, {}, {kAttempt, replace});
  }

  const TableOptions options_;
  const std::optional<uint64_t> shared_job_;
  Runtime& runtime_;
  std::unique_ptr<Servers> servers_;
  RemoteStore store_;
  Sender sender_;
  RemoteTable table_;
};

EmbeddingStore::EmbeddingStore(const Settings& settings, const std::optional<Schema>& schema,
                               const std::string& name, Observer& observer)
    : options_(settings.options()),
      table_(table_of(options_, schema)),
      has_spaces_(schema.has_value()),
      runtime_(std::make_shared<Runtime>(options_)) {
  if (options_.servers.empty()) {
    if (!name.empty())
      throw InputError("only a table on servers is shared by its name. Give --servers too.");
    home_ = std::make_unique<Local>(table_, *runtime_);
    return;
  }
  // To servers, the same name with other settings is another job, which they refuse.
  const uint64_t job =
      std::hash<std::string>()(fmt::format("{} {}", name, settings.values(Option::Role::kRecipe)));
  home_ = std::make_unique<Served>(
      table_, options_, name.empty() ? std::nullopt : std::optional(job), *runtime_, observer);
}

EmbeddingStore::~EmbeddingStore() = default;

int64_t EmbeddingStore::rows() {
  const std::scoped_lock lock(mutex_);
  return home_->rows();
}

Tensor EmbeddingStore::pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces) {
  const std::scoped_lock lock(mutex_);
  Tensor rows(allocator(), Place::host(), DType::kFloat32, {std::ssize(keys), width()});
  home_->table().pull(keys, in_use(spaces), rows.host<float>());
  return rows;
}

Tensor EmbeddingStore::look_up(std::span<const uint64_t> keys) {
  const std::scoped_lock lock(mutex_);
  Tensor rows(allocator(), Place::host(), DType::kFloat32, {std::ssize(keys), width()});
  home_->table().look_up(keys, rows.host<float>());
  return rows;
}

void EmbeddingStore::push(KeyCounts seen, std::span<const float> gradients, int64_t pass) {
  if (!std::ranges::all_of(gradients, [](float value) { return std::isfinite(value); })) {
    throw Diverged("the gradient of an embedding is not finite. Try a smaller learning rate.");
  }
  const std::scoped_lock lock(mutex_);
  seen.spaces = in_use(seen.spaces);
  home_->push(seen, gradients, pass);
}

NamedTensors EmbeddingStore::save() {
  const std::scoped_lock lock(mutex_);
  return home_->save();
}

void EmbeddingStore::restore(const NamedTensors& saved) {
  const std::scoped_lock lock(mutex_);
  auto table = std::make_unique<Table>(table_, allocator(), runtime_->pool());
  try {
    fill_table(*table, saved);
  } catch (const InputError& error) {
    throw InputError("this is not the state of a table of --dim {}: {}", width(), error.what());
  }
  home_->replace(std::move(table));
}

std::span<const uint16_t> EmbeddingStore::in_use(std::span<const uint16_t> spaces) {
  if (has_spaces_) return spaces;
  zeros_.resize(spaces.size());
  return zeros_;
}

}  // namespace spate
