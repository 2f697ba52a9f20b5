#include "spate/parts/embedding_store.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "spate/job/run/open.h"
#include "spate/job/run/table_store.h"

namespace spate {
namespace {

struct SavedSection {
  Section section;
  std::string_view prefix;
};
constexpr std::array<SavedSection, 2> kSavedSections = {
    {{Section::kRows, "rows."}, {Section::kCandidates, "candidates."}}};

TableOptions table_of(Options options, const std::optional<Schema>& schema) {
  options.model = "mlp";  // whose rows are embeddings and nothing else
  TableOptions table = Recipe::of(schema.value_or(Schema()), options).table;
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

}  // namespace

EmbeddingStore::EmbeddingStore(const Settings& settings, const std::optional<Schema>& schema,
                               const std::string& name, Observer& observer)
    : options_(settings.options()),
      table_(table_of(options_, schema)),
      has_spaces_(schema.has_value()),
      runtime_(std::make_shared<Runtime>(options_)) {
  std::optional<ServerJob> job;
  if (!options_.servers.empty()) {
    job = {.servers = connect(options_, observer, observer.stop_token()),
           .claim = {.replace = options_.replace},
           .shared = !name.empty()};
    // To servers, the same name with other settings is another job, which they refuse.
    job->servers->set_job(std::hash<std::string>()(
        fmt::format("{} {}", name, settings.values(Option::Role::kRecipe))));
  } else if (!name.empty()) {
    throw InputError("only a table on servers is shared by its name. Give --servers too.");
  }
  store_ = open_table_store(table_, options_.row_wire(), *runtime_, std::move(job));
  store_->begin_pass(0);
}

EmbeddingStore::~EmbeddingStore() = default;

int64_t EmbeddingStore::rows() {
  const std::scoped_lock lock(mutex_);
  return store_->size();
}

Tensor EmbeddingStore::pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces) {
  const std::scoped_lock lock(mutex_);
  Tensor rows(allocator(), Place::host(), DType::kFloat32, {std::ssize(keys), width()});
  store_->rows().pull(keys, in_use(spaces), rows.host<float>());
  return rows;
}

Tensor EmbeddingStore::look_up(std::span<const uint64_t> keys) {
  const std::scoped_lock lock(mutex_);
  Tensor rows(allocator(), Place::host(), DType::kFloat32, {std::ssize(keys), width()});
  store_->rows().look_up(keys, rows.host<float>());
  return rows;
}

void EmbeddingStore::push(KeyCounts seen, std::span<const float> gradients, int64_t pass) {
  if (!std::ranges::all_of(gradients, [](float value) { return std::isfinite(value); })) {
    throw Diverged("the gradient of an embedding is not finite. Try a smaller learning rate.");
  }
  const std::scoped_lock lock(mutex_);
  seen.spaces = in_use(seen.spaces);
  store_->begin_pass(pass);
  store_->rows().push(seen, gradients, steps_++);
}

NamedTensors EmbeddingStore::save() {
  const std::scoped_lock lock(mutex_);
  NamedTensors saved;
  store_->read([&](const Table& whole) { saved = tensors_of(whole, allocator()); });
  return saved;
}

void EmbeddingStore::restore(const NamedTensors& saved) {
  const std::scoped_lock lock(mutex_);
  auto whole = std::make_unique<Table>(table_, allocator(), runtime_->pool());
  try {
    fill_table(*whole, saved);
  } catch (const InputError& error) {
    throw InputError("this is not the state of a table of --dim {}: {}", width(), error.what());
  }
  steps_ = whole->last_step() + 1;
  store_->replace(std::move(whole));
  store_->begin_pass(0);
}

std::span<const uint16_t> EmbeddingStore::in_use(std::span<const uint16_t> spaces) {
  if (has_spaces_) return spaces;
  zeros_.resize(spaces.size());
  return zeros_;
}

}  // namespace spate
