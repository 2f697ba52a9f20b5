#include "spate/rpc/convert.h"

#include <google/protobuf/text_format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "spate/base/text.h"

namespace spate::rpc {
namespace {

// The enumerations of the messages are in the order of Spate's own.
template <class Enum>
Enum enum_of(int number, Enum last) {
  if (number < 0 || number > static_cast<int>(last))
    throw InputError("there is no kind {}.", number);
  return static_cast<Enum>(number);
}

double finite_figure(double value) {
  if (!std::isfinite(value)) throw InputError("a figure is not finite.");
  return value;
}

v1::Tally message_of(const Tally& tally) {
  v1::Tally message;
  message.set_steps(tally.steps);
  message.set_rows(tally.rows);
  message.set_bad_rows(tally.bad_rows);
  message.set_dense_bytes(tally.dense_bytes);
  message.set_sparse_bytes(tally.sparse_bytes);
  message.set_loss(tally.loss);
  message.set_weight(tally.weight);
  message.set_dense_pushes(tally.staleness.pushes);
  message.set_staleness_sum(tally.staleness.sum);
  message.set_staleness_most(tally.staleness.most);
  message.set_positives(tally.labels.positives);
  message.set_labels(tally.labels.all);
  return message;
}

Tally tally_of(const v1::Tally& message, int64_t most) {
  const auto count = [&](int64_t value) {
    if (value < 0 || value > most) throw InputError("{} is not a count.", value);
    return value;
  };
  return {.steps = count(message.steps()),
          .rows = count(message.rows()),
          .bad_rows = count(message.bad_rows()),
          .dense_bytes = count(message.dense_bytes()),
          .sparse_bytes = count(message.sparse_bytes()),
          .loss = finite_figure(message.loss()),
          .weight = finite_figure(message.weight()),
          .staleness = {count(message.dense_pushes()), count(message.staleness_sum()),
                        count(message.staleness_most())},
          .labels = {finite_figure(message.positives()), finite_figure(message.labels())}};
}

std::string bytes_of_quality(const Quality& quality) {
  const std::vector<double> saved = quality.save();
  return std::string(bytes_of(std::span(saved)));
}

Quality quality_of(const std::string& bytes) { return Quality::restore(values_of<double>(bytes)); }

v1::PassResult message_of(const PassResult& result) {
  v1::PassResult message;
  message.set_pass(result.progress.pass);
  message.set_rows(result.progress.rows);
  message.set_loss(result.progress.loss);
  message.set_quality(bytes_of_quality(result.quality));
  message.set_keep(result.keep);
  return message;
}

PassResult pass_of(const v1::PassResult& message) {
  return {{message.pass(), 1, message.rows(), message.loss()},
          quality_of(message.quality()),
          message.keep()};
}

using google::protobuf::TextFormat;

void write_table_options(const TableOptions& table, v1::ShardSpec& spec) {
  std::map<std::string, std::string> usual;
  const TableOptions defaults;
  for_each_option(defaults,
                  [&](const char* name, auto value) { usual[name] = fmt::to_string(value); });
  for_each_option(table, [&](const char* name, auto value) {
    const std::string text = fmt::to_string(value);
    if (const auto* field = v1::ShardSpec::descriptor()->FindFieldByName(name)) {
      ensure(TextFormat::ParseFieldValueFromString(text, field, &spec), "{} cannot be {}", name,
             text);
    } else if (text != usual[name]) {
      (*spec.mutable_table_options())[name] = text;
    }
  });
}

TableOptions table_options_of(const v1::ShardSpec& spec) {
  TableOptions table = {.min_count = {spec.min_count().begin(), spec.min_count().end()},
                        .part = {spec.server(), spec.servers()}};
  std::map<std::string, std::string> texts(spec.table_options().begin(),
                                           spec.table_options().end());
  for_each_option(table, [&]<class T>(const char* name, T& value) {
    if (const auto* field = v1::ShardSpec::descriptor()->FindFieldByName(name)) {
      TextFormat::PrintFieldValueToString(spec, field, -1, &texts[name]);
    }
    const auto text = texts.extract(name);
    if (!text) return;
    const auto parsed = nlohmann::json::parse(text.mapped(), nullptr, /*allow_exceptions=*/false);
    if (std::is_same_v<T, bool> ? !parsed.is_boolean()
        : std::is_integral_v<T> ? !parsed.is_number_integer()
                                : !parsed.is_number())
      throw InputError("the table's {} cannot be {}.", name, quote(text.mapped()));
    parsed.get_to(value);
  });
  if (texts.empty()) return table;
  throw InputError("this server's tables have no option {}. Upgrade it.",
                   quote(texts.begin()->first));
}

}  // namespace

v1::Tensor message_of(std::string_view name, const Tensor& tensor) {
  v1::Tensor message;
  message.set_name(name);
  message.set_type(format_as(tensor.type()));
  message.set_rows(tensor.rows());
  if (tensor.shape().extents().size() > 1) message.set_columns(tensor.columns());
  message.set_values(bytes_of(tensor.bytes()));
  return message;
}

Tensor value_of(const v1::Tensor& message, Allocator& allocator) {
  using enum DType;
  constexpr std::array kTypes = {kFloat32, kFloat64, kInt32, kInt64, kUint16, kUint32, kUint64};
  const auto* type =
      std::ranges::find(kTypes, message.type(), [](DType t) { return format_as(t); });
  const int64_t rows = message.rows();
  const int64_t columns = message.has_columns() ? message.columns() : 1;
  const auto is_extent = [](int64_t n) {
    return n >= 0 && std::cmp_less_equal(n, kLargestMessage);
  };
  if (type == kTypes.end() || !is_extent(rows) || !is_extent(columns) ||
      rows * columns * size_of(*type) != message.values().size()) {
    throw InputError("the tensor {} has no such type, or not as many values as its shape.",
                     quote(message.name()));
  }
  Tensor tensor(allocator, Place::host(), *type,
                message.has_columns() ? Shape{rows, columns} : Shape{rows});
  std::ranges::copy(std::as_bytes(std::span(message.values())), tensor.bytes().begin());
  return tensor;
}

void add_tensors(const NamedTensors& tensors, TensorMessages* messages) {
  for (const auto& [name, tensor] : tensors) *messages->Add() = message_of(name, tensor);
}

NamedTensors value_of(const TensorMessages& messages, Allocator& allocator) {
  constexpr int kMostTensors = 16;
  if (messages.size() > kMostTensors) throw InputError("{} tensors are too many.", messages.size());
  NamedTensors tensors;
  for (const v1::Tensor& message : messages) tensors[message.name()] = value_of(message, allocator);
  return tensors;
}

v1::ShardSpec message_of(const ShardOptions& options) {
  const auto& [table, optimizer, dense] = options;
  v1::ShardSpec spec;
  spec.set_server(table.part.index);
  spec.set_servers(table.part.count);
  spec.mutable_min_count()->Assign(table.min_count.begin(), table.min_count.end());
  write_table_options(table, spec);
  spec.set_rule(static_cast<v1::ShardSpec::Rule>(optimizer.rule));
  spec.set_dense_rate(optimizer.rate);
  spec.set_batch_size(optimizer.batch_size);
  spec.set_weight_decay(optimizer.weight_decay);
  spec.set_mean_decay(optimizer.mean_decay);
  spec.set_dense_tables(dense.tables);
  spec.set_dense_table_size(dense.table_size);
  return spec;
}

ShardOptions value_of(const v1::ShardSpec& spec) {
  if (std::cmp_greater(spec.dense_table_size(), kLargestMessage / 2 / sizeof(float))) {
    throw InputError("a dense table of {} values does not fit a message.", spec.dense_table_size());
  }
  return {.table = table_options_of(spec),
          .optimizer = {.rule = enum_of(spec.rule(), OptimizerOptions::Rule::kNesterov),
                        .rate = spec.dense_rate(),
                        .batch_size = spec.batch_size(),
                        .weight_decay = spec.weight_decay(),
                        .mean_decay = spec.mean_decay()},
          .dense = {spec.dense_tables(), spec.dense_table_size()}};
}

v1::JobSpec message_of(const QueueOptions& options) {
  v1::JobSpec spec;
  spec.set_windows(options.windows);
  if (options.passes) spec.set_passes(*options.passes);
  spec.set_validated(options.validated);
  spec.set_checkpoint_every(options.checkpoint_every);
  spec.set_lease_seconds(options.lease_seconds);
  spec.set_slow_start(options.slow_start);
  spec.set_final_windows(options.final_windows);
  return spec;
}

QueueOptions value_of(const v1::JobSpec& spec) {
  return {.windows = spec.windows(),
          .passes = spec.has_passes() ? std::optional(spec.passes()) : std::nullopt,
          .validated = spec.validated(),
          .checkpoint_every = spec.checkpoint_every(),
          .lease_seconds = spec.lease_seconds(),
          .slow_start = spec.slow_start(),
          .final_windows = spec.final_windows()};
}

v1::Receipts message_of(const Receipts& receipts) {
  v1::Receipts message;
  message.set_pass(receipts.pass);
  message.set_windows(bytes_of(std::span(receipts.windows.words)));
  return message;
}

Receipts value_of(const v1::Receipts& message) {
  const auto words = values_of<uint64_t>(message.windows());
  return {message.pass(), {{words.begin(), words.end()}}};
}

v1::Lease message_of(const Lease& lease, int thread) {
  v1::Lease message;
  message.set_kind(static_cast<v1::Lease::Kind>(lease.kind));
  message.set_pass(lease.pass);
  message.set_number(lease.number);
  message.set_bar(lease.bar);
  message.set_final(lease.final);
  message.set_thread(thread);
  return message;
}

Lease value_of(const v1::Lease& message) {
  return {enum_of(message.kind(), Lease::Kind::kRewind), message.pass(), message.number(),
          message.bar(), message.final()};
}

v1::FinishRequest message_of(const LeaseResult& report) {
  v1::FinishRequest message;
  *message.mutable_tally() = message_of(report.tally);
  const std::vector<double> scored = report.scored.save();
  message.set_scored(bytes_of(std::span(scored)));
  *message.mutable_saved() = message_of(report.saved);
  message.set_quality(bytes_of_quality(report.quality));
  if (report.stopping) message.set_stopping(bytes_of_quality(*report.stopping));
  add_tensors(report.start, message.mutable_start());
  return message;
}

LeaseResult value_of(const v1::FinishRequest& message, Allocator& allocator) {
  const auto scored = values_of<double>(message.scored());
  for (const double value : scored) finite_figure(value);
  constexpr int64_t kMostInALease = int64_t{1} << 40;
  return {.tally = tally_of(message.tally(), kMostInALease),
          .scored = Metrics::restore(scored),
          .saved = value_of(message.saved()),
          .quality = quality_of(message.quality()),
          .start = value_of(message.start(), allocator),
          .stopping = message.has_stopping() ? std::optional(quality_of(message.stopping()))
                                             : std::nullopt};
}

v1::Standing message_of(const JobStatus& job_status) {
  v1::Standing message;
  message.set_phase(static_cast<v1::Standing::Phase>(job_status.phase));
  message.set_pass(job_status.pass);
  message.set_final(job_status.final);
  message.set_share(job_status.share);
  *message.mutable_total() = message_of(job_status.total);
  message.set_leased_again(job_status.leased_again);
  message.set_windows_trained(job_status.windows_trained);
  message.set_windows_retrained(job_status.windows_retrained);
  message.set_seconds(job_status.seconds);
  *message.mutable_last() = message_of(job_status.last);
  *message.mutable_kept() = message_of(job_status.kept);
  message.set_offset(job_status.offset);
  if (job_status.replaces) message.set_replaces(*job_status.replaces);
  return message;
}

JobStatus value_of(const v1::Standing& message) {
  return {.phase = enum_of(message.phase(), JobStatus::Phase::kRewind),
          .pass = message.pass(),
          .final = message.final(),
          .share = message.share(),
          .total = tally_of(message.total(), INT64_MAX),
          .leased_again = message.leased_again(),
          .windows_trained = message.windows_trained(),
          .windows_retrained = message.windows_retrained(),
          .seconds = message.seconds(),
          .last = pass_of(message.last()),
          .kept = pass_of(message.kept()),
          .offset = finite_figure(message.offset()),
          .replaces = message.has_replaces() ? std::optional(message.replaces()) : std::nullopt};
}

}  // namespace spate::rpc
