#include "spate/downpour/server_shard.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "spate/base/text.h"
#include "spate/embedding/row.h"

namespace spate {
namespace {

constexpr size_t kMostSenders = 65'536;
constexpr int kMostDenseTables = 65'536;
constexpr std::chrono::milliseconds kLongestWait{400};
// Beyond this, a gradient's square would take an accumulator to infinity.
constexpr float kLargest = 1e12F;

// With no early exit, so that the compiler makes vectors of it. NaN is within no bounds.
bool all_within(std::span<const float> values, float least, float most) {
  int outside = 0;
  for (const float value : values) outside |= !(value >= least) | !(value <= most);
  return outside == 0;
}

void check_gradients(std::span<const float> gradients) {
  if (all_within(gradients, -kLargest, kLargest)) return;
  throw Diverged(
      "training diverged: a gradient is not finite, or is vast. Try a smaller --lr or "
      "--sparse-lr.");
}

void check_saved_values(const NamedTensors& tensors) {
  constexpr float kFinite = std::numeric_limits<float>::max();
  for (const auto& [name, tensor] : tensors) {
    const bool may_be_negative = name == "weights" || name == ServerShard::kValues ||
                                 name.ends_with(Optimizer::kMean) ||
                                 name.ends_with(Optimizer::kVelocity);
    const auto is_step = [](int64_t step) { return step >= 0 && step <= Row::kMaxStep; };
    if (tensor.type() == DType::kFloat32
            ? !all_within(tensor.host<float>(), may_be_negative ? -kFinite : 0, kFinite)
            : tensor.type() == DType::kInt64 &&
                  !std::ranges::all_of(tensor.host<int64_t>(), is_step)) {
      throw InputError("{} holds a value that is out of range.", quote(name));
    }
  }
}

ShardOptions checked(const ShardOptions& options, size_t most_bytes) {
  const auto& [table, optimizer, dense] = options;
  const std::array rates = {table.rate,
                            table.init_scale,
                            table.initial_accumulator,
                            table.decay,
                            table.id_dropout,
                            table.click_rate,
                            table.eviction.click_weight,
                            table.eviction.min_score,
                            optimizer.rate,
                            optimizer.weight_decay,
                            optimizer.mean_decay};
  if (!all_within(rates, 0, std::numeric_limits<float>::max()) || optimizer.mean_decay >= 1 ||
      optimizer.batch_size < 1 || table.part.index < 0 || table.part.index >= table.part.count ||
      table.min_count.size() > UINT16_MAX + 1 || dense.tables < 0 ||
      dense.tables > kMostDenseTables || dense.table_size < 0 || dense.table_size > INT32_MAX) {
    throw InputError("the job's rates or sizes are out of range.");
  }
  // The weights and two moments, and a copy of each while saving.
  if (const size_t bytes = 6 * sizeof(float) * dense.size(); bytes > most_bytes) {
    throw InputError("the dense weights need {}, and --max-memory is {}. Raise it, or add servers.",
                     format_bytes(bytes), format_bytes(most_bytes));
  }
  return options;
}

}  // namespace

ServerShard::DenseTable::DenseTable(const Compute& compute, const ShardOptions& options)
    : weights(compute, root),
      values(weights.get(kValues, {options.dense.table_size})),
      optimizer(compute, root, weights, options.optimizer) {}

ServerShard::ServerShard(const ShardOptions& options, const Compute& compute, TaskPool& pool,
                         size_t most_bytes)
    : options_(checked(options, most_bytes)),
      compute_(compute),
      most_bytes_(most_bytes),
      table_(options.table, compute.allocator, pool) {
  for (int table = 0; table < options.dense.tables; ++table) dense_.emplace_back(compute, options);
}

std::string ServerShard::dense_name(int table, std::string_view name) {
  return fmt::format("dense{}/{}", table, name);
}

void ServerShard::check_keys(std::span<const uint64_t> keys, size_t values) const {
  if (values != keys.size() * table_.width()) {
    throw InputError("{} values are not {} rows of {}.", values, keys.size(), table_.width());
  }
  const Part part = options_.table.part;
  if (!std::ranges::all_of(keys, [&](uint64_t key) { return part.holds(key); })) {
    throw InputError("a key belongs to another server.");
  }
}

void ServerShard::check_spaces(std::span<const uint16_t> spaces, size_t keys) const {
  if (spaces.size() != keys) throw InputError("{} keys came with {} spaces.", keys, spaces.size());
}

void ServerShard::check_room() const {
  if (compute_.allocator.used(Place::host()) <= most_bytes_) return;
  throw OutOfMemory(
      "it is full, at its --max-memory of {}. Restart it with more, or bound the table with "
      "--max-table-memory or --min-count.",
      format_bytes(most_bytes_));
}

ServerShard::DenseTable& ServerShard::dense_table(int table, size_t values) {
  if (table < 0 || table >= options_.dense.tables ||
      !std::cmp_equal(values, options_.dense.table_size)) {
    throw InputError("there is no dense table {} of {} values.", table, values);
  }
  return dense_[table];
}

void ServerShard::pull(std::span<const uint64_t> keys, std::span<const uint16_t> spaces,
                       std::span<float> rows, int64_t pass) {
  check_keys(keys, rows.size());
  check_spaces(spaces, keys.size());
  table_.pull(keys, spaces, rows, pass);
}

void ServerShard::look_up(std::span<const uint64_t> keys, std::span<float> rows) {
  check_keys(keys, rows.size());
  table_.look_up(keys, rows);
}

int64_t ServerShard::pull_dense(int table, std::span<float> values) {
  const DenseTable& dense = dense_table(table, values.size());
  const std::scoped_lock lock(dense_mutex_);
  std::ranges::copy(dense.values.host<float>(), values.begin());
  return dense.optimizer.steps();
}

std::unique_lock<std::mutex> ServerShard::wait_for_turn() {
  std::unique_lock lock(mutex_);
  if (!resumed_.wait_for(lock, kLongestWait, [&] { return !paused_; })) throw Busy("it is saving");
  return lock;
}

bool ServerShard::is_new(const Stamp& stamp) const {
  if (stamp.pass < 0) throw InputError("there is no pass {}.", stamp.pass);
  const auto sender = senders_.find(stamp.sender);
  return stamp.pass >= open_from_ &&
         (sender == senders_.end() || stamp.sequence > sender->second.sequence);
}

void ServerShard::record(const Stamp& stamp) {
  Sender& from = senders_[stamp.sender];
  if (stamp.sequence != from.sequence + 1) from.whole_since = stamp.sequence - 1;
  from.sequence = stamp.sequence;
  from.change = ++changes_;
  latest_pass_ = std::max(latest_pass_, stamp.pass);
  sealed_ = true;
  if (senders_.size() <= kMostSenders) return;
  const auto last_change = [](const auto& sender) { return sender.second.change; };
  senders_.erase(std::ranges::min_element(senders_, {}, last_change));
}

Changed ServerShard::push(const Stamp& stamp, const KeyCounts& seen,
                          std::span<const float> gradients, std::optional<int64_t> step,
                          bool ends_step) {
  const size_t keys = seen.keys.size();
  check_keys(seen.keys, gradients.size());
  check_spaces(seen.spaces, keys);
  if (seen.shows.size() != keys || seen.clicks.size() != keys ||
      !all_within(seen.shows, 0, kLargest) || !all_within(seen.clicks, 0, kLargest)) {
    throw InputError("each key needs a count of shows and one of clicks.");
  }
  if (step && (*step < 0 || *step >= Row::kMaxStep))
    throw InputError("there is no step {}.", *step);
  check_gradients(gradients);

  const auto lock = wait_for_turn();
  if (!is_new(stamp)) return Changed::kOtherRowsToo;
  check_room();
  // Recorded first: a push that fails half-way must not be applied again.
  record(stamp);
  const int64_t now = step.value_or(steps_);
  steps_ = std::max(steps_, now + (ends_step ? 1 : 0));
  table_.count_sightings(stamp.pass == 0 || stamp.final);
  table_.begin_pass(stamp.final ? 0 : stamp.pass);
  return table_.push_piece(seen, gradients, now, ends_step);
}

int64_t ServerShard::push_dense(const Stamp& stamp, int table, std::span<const float> gradients,
                                float rate_scale) {
  DenseTable& dense = dense_table(table, gradients.size());
  check_gradients(gradients);
  const Tensor gradient = Tensor::of(compute_.allocator, gradients);

  const auto lock = wait_for_turn();
  const std::scoped_lock dense_lock(dense_mutex_);
  const int64_t before = dense.optimizer.steps();
  if (!is_new(stamp)) return before;
  record(stamp);
  dense.optimizer.scale_rate(rate_scale);
  dense.optimizer.begin_step(dense.root);
  dense.optimizer.ready(kValues, gradient);
  dense.optimizer.finish();
  return before;
}

bool ServerShard::confirm(const Stamp& last, uint64_t since, std::optional<int64_t> window) {
  if (last.pass < 0 || window.value_or(0) < 0 || window >= kMostWindows) {
    throw InputError("there is no such pass or window.");
  }
  const std::scoped_lock lock(mutex_);
  const auto sender = senders_.find(last.sender);
  const bool whole =
      last.sequence == since || (sender != senders_.end() && sender->second.whole_since <= since &&
                                 sender->second.sequence >= last.sequence);
  if (whole && window) {
    receipts_.add(last.pass, *window);
    ++changes_;
  }
  return whole;
}

void ServerShard::close_pass(int64_t pass) {
  if (pass < 0 || pass > INT32_MAX) throw InputError("there is no pass {}.", pass);
  const std::scoped_lock lock(mutex_);
  if (pass < open_from_) return;
  open_from_ = pass + 1;
  ++changes_;
}

std::unique_lock<std::mutex> ServerShard::wait_to_load() {
  auto lock = wait_for_turn();
  if (sealed_) throw InputError("the job has been set up, so nothing can be loaded.");
  check_room();
  ++changes_;
  return lock;
}

void ServerShard::load_step(int64_t step) {
  const auto lock = wait_to_load();
  if (table_.rows() > 0) throw InputError("the step has to be loaded before the rows.");
  table_.restore_step(step);
  steps_ = step + 1;
}

void ServerShard::load(Section section, const NamedTensors& piece) {
  check_saved_values(piece);
  const auto lock = wait_to_load();
  table_.restore(section, piece);
}

void ServerShard::load_dense(int table, const NamedTensors& tensors) {
  DenseTable& dense = dense_table(table, options_.dense.table_size);
  check_saved_values(tensors);
  const auto lock = wait_to_load();
  const std::scoped_lock dense_lock(dense_mutex_);
  NamedTensors all = dense.optimizer.save();
  all.merge(dense.weights.save());
  for (const auto& [name, tensor] : tensors) {
    all[name] =
        saved_tensor(tensors, name, tensor.type(), saved_tensor(all, name, tensor.type()).shape());
  }
  dense.weights.restore(all);
  dense.optimizer.restore(all);
}

void ServerShard::seal() {
  const std::scoped_lock lock(mutex_);
  sealed_ = true;
}

bool ServerShard::is_sealed() const {
  const std::scoped_lock lock(mutex_);
  return sealed_;
}

ServerShard::Pause::Pause(ServerShard& shard) : shard_(shard) {
  const std::scoped_lock lock(shard.mutex_);
  shard.paused_ = true;
}

ServerShard::Pause::~Pause() {
  const std::scoped_lock lock(shard_.mutex_);
  shard_.paused_ = false;
  shard_.resumed_.notify_all();
}

ServerShard::State ServerShard::Pause::state() const {
  const ServerShard& s = shard_;
  const std::scoped_lock lock(s.mutex_, s.dense_mutex_);
  State state = {.changes = s.changes_, .receipts = s.receipts_};
  for (int table = 0; const DenseTable& dense : s.dense_) {
    state.dense[dense_name(table, kValues)] = dense.weights.save().at(kValues);
    for (const auto& [name, tensor] : dense.optimizer.save()) {
      state.rest[dense_name(table, name)] = tensor;
    }
    ++table;
  }
  std::vector<uint64_t> senders;
  std::vector<uint64_t> whole_since;
  for (const auto& [id, sender] : s.senders_) {
    senders.insert(senders.end(), {id, sender.sequence});
    whole_since.push_back(sender.whole_since);
  }
  Allocator& allocator = s.compute_.allocator;
  state.rest["server/senders"] = Tensor::of(allocator, senders);
  state.rest["server/whole_since"] = Tensor::of(allocator, whole_since);
  state.rest["server/receipts"] = Tensor::of(allocator, s.receipts_.windows.words);
  state.rest["server/receipts_pass"] = Tensor::of(allocator, std::array{s.receipts_.pass});
  state.rest["server/counts"] =
      Tensor::of(allocator, std::array{s.changes_, s.steps_, s.open_from_, s.latest_pass_});
  return state;
}

void ServerShard::restore(const NamedTensors& dense, const NamedTensors& rest) {
  NamedTensors all = rest;
  all.insert(dense.begin(), dense.end());
  const std::scoped_lock lock(mutex_, dense_mutex_);
  sealed_ = true;
  for (int table = 0; DenseTable& own : dense_) {
    const std::string prefix = dense_name(table++, "");
    NamedTensors tensors;
    for (auto at = all.lower_bound(prefix); at != all.end() && at->first.starts_with(prefix);
         ++at) {
      tensors[at->first.substr(prefix.size())] = at->second;
    }
    own.weights.restore(tensors);
    own.optimizer.restore(tensors);
  }
  const auto senders = saved_tensor(rest, "server/senders", DType::kUint64).host<uint64_t>();
  for (size_t i = 0; i + 1 < senders.size(); i += 2) senders_[senders[i]] = {senders[i + 1]};
  const auto counts = saved_tensor(rest, "server/counts", DType::kInt64, Shape{4}).host<int64_t>();
  std::tie(changes_, steps_, open_from_, latest_pass_) =
      std::tie(counts[0], counts[1], counts[2], counts[3]);

  if (!rest.contains("server/receipts")) {  // it is from before there were any
    receipts_ = {.pass = open_from_};
    return;
  }
  const auto whole_since =
      saved_tensor(rest, "server/whole_since", DType::kUint64).host<uint64_t>();
  for (auto [sender, since] : std::views::zip(senders_ | std::views::values, whole_since)) {
    sender.whole_since = since;
  }
  const auto words = saved_tensor(rest, "server/receipts", DType::kUint64).host<uint64_t>();
  receipts_ = {
      saved_tensor(rest, "server/receipts_pass", DType::kInt64, Shape{1}).host<int64_t>()[0],
      {{words.begin(), words.end()}}};
}

int64_t ServerShard::changes() const {
  const std::scoped_lock lock(mutex_);
  return changes_;
}

std::optional<int64_t> ServerShard::latest_pass() const {
  const std::scoped_lock lock(mutex_);
  return latest_pass_ >= 0 ? std::optional(latest_pass_) : std::nullopt;
}

int64_t ServerShard::steps() const {
  const std::scoped_lock lock(mutex_);
  return steps_;
}

Receipts ServerShard::receipts() const {
  const std::scoped_lock lock(mutex_);
  return receipts_;
}

}  // namespace spate
