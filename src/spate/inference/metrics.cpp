#include "spate/inference/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <mutex>
#include <ranges>

#include "spate/assess/coverage.h"
#include "spate/base/trace.h"

namespace spate::serving {
namespace {

constexpr std::array kEndpointNames = {"score", "recommend", "infer", "grpc_infer", "other"};

// The columns' shares in the rows of the last minute or two in which there were any.
class RecentCoverage {
 public:
  void prepare_for(const ServedModel& model) {
    if (model.header() != columns_) {
      columns_ = model.header();
      meter_.reset();
    }
    if (meter_ && seconds_since(begun_) < kPeriodSeconds) return;
    earlier_ = std::exchange(meter_, CoverageMeter(model.schema()));
    begun_ = Clock::now();
    without_keys_.clear();
    for (const std::string& name : meter_->columns_without_keys())
      without_keys_.push_back(columns_->find(name));
  }

  void add(const Batch& batch, std::span<const float> table_rows) {
    meter_->add(batch, table_rows);
  }

  void add_missing(const RequestRows& request) {
    for (const auto& [i, column] : std::views::enumerate(without_keys_)) {
      if (column) meter_->add_missing(i, request.missing_in(*column));
    }
  }

  Coverage coverage() const {
    if (!meter_) return {};
    Coverage all = meter_->coverage();
    if (!earlier_ || earlier_->rows() == 0) return all;
    const Coverage before = earlier_->coverage();
    const double weight = static_cast<double>(earlier_->rows()) /
                          static_cast<double>(earlier_->rows() + meter_->rows());
    for (const auto shares : {&Coverage::missing, &Coverage::unseen}) {
      for (const auto& [column, share] : before.*shares) {
        double& own = (all.*shares).try_emplace(column, share).first->second;
        own = std::lerp(own, share, weight);
      }
    }
    return all;
  }

 private:
  static constexpr double kPeriodSeconds = 60;

  std::shared_ptr<const input::Header> columns_;
  std::vector<std::optional<size_t>> without_keys_;  // their places among those
  std::optional<CoverageMeter> meter_, earlier_;
  Clock::time_point begun_;
};

}  // namespace

struct ServerMetrics::State {
  using Counters = prometheus::Family<prometheus::Counter>;

  Counters& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  State() {
    auto& latency = prometheus::BuildHistogram()
                        .Name("spate_request_duration_seconds")
                        .Help("From a request's last byte to its answer")
                        .Register(registry);
    const prometheus::Histogram::BucketBoundaries buckets = {
        5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5};
    for (const char* name : kEndpointNames) {
      answered.push_back(&requests.Add({{"endpoint", name}, {"code", "200"}}));
      durations.push_back(&latency.Add({{"endpoint", name}}, buckets));
      errors.Add({{"endpoint", name}});
    }
    for (const char* outcome : {"loaded", "updated", "refused"}) models.Add({{"outcome", outcome}});
  }

  prometheus::Registry registry;
  Counters& requests = counters("spate_requests_total", "Requests, by their status in HTTP");
  Counters& errors = counters("spate_request_errors_total", "Those that were refused or failed");
  Counters& models = counters("spate_model_changes_total", "Models that the folder has offered");
  Counters& events =
      counters("spate_history_events_total",
               "Events that lists were made from, by whether the model has their item");
  prometheus::Counter& rows = counters("spate_rows_total", "Rows that were scored").Add({});
  // By endpoint, since a family is slow to search.
  std::vector<prometheus::Counter*> answered;
  std::vector<prometheus::Histogram*> durations;

  std::mutex measuring;     // held by a RowCounter for its life, which may be long
  std::mutex recent_mutex;  // held briefly, so that a scrape does not wait for a request
  RecentCoverage recent;
};

ServerMetrics::ServerMetrics() : state_(std::make_unique<State>()) {}
ServerMetrics::~ServerMetrics() = default;

void ServerMetrics::count_request(Endpoint endpoint, Status status, double seconds) {
  const auto at = std::to_underlying(endpoint);
  if (status == Status::kOk) {
    state_->answered[at]->Increment();
    return state_->durations[at]->Observe(seconds);
  }
  const std::string code = std::to_string(std::to_underlying(status));
  state_->requests.Add({{"endpoint", kEndpointNames[at]}, {"code", code}}).Increment();
  state_->errors.Add({{"endpoint", kEndpointNames[at]}}).Increment();
}

void ServerMetrics::count_model(std::string_view outcome) {
  state_->models.Add({{"outcome", std::string(outcome)}}).Increment();
}

void ServerMetrics::count_list(const Recommendations& list) {
  state_->events.Add({{"item", "known"}}).Increment(static_cast<double>(list.known_events));
  state_->events.Add({{"item", "unseen"}}).Increment(static_cast<double>(list.unknown_events));
}

ServerMetrics::RowCounter::RowCounter(ServerMetrics& metrics, const ServedModel& model)
    : metrics_(metrics), measuring_(metrics.state_->measuring, std::try_to_lock) {
  if (!measuring_) return;
  const std::scoped_lock lock(metrics.state_->recent_mutex);
  metrics.state_->recent.prepare_for(model);
}

void ServerMetrics::RowCounter::add_request(const RequestRows& finished) {
  if (!measuring_) return;
  const std::scoped_lock lock(metrics_.state_->recent_mutex);
  metrics_.state_->recent.add_missing(finished);
}

void ServerMetrics::RowCounter::operator()(const Batch& batch,
                                           std::span<const float> table_rows) const {
  metrics_.state_->rows.Increment(static_cast<double>(batch.rows));
  if (!measuring_) return;
  const std::scoped_lock lock(metrics_.state_->recent_mutex);
  metrics_.state_->recent.add(batch, table_rows);
}

std::string ServerMetrics::text(const ServedModel* model) const {
  prometheus::Registry now;
  const auto gauges = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(now);
  };
  if (model != nullptr) {
    const std::chrono::duration<double> age = std::chrono::system_clock::now() - model->written();
    const KeptModel& kept = model->card().result.kept;
    gauges("spate_model_info", "The model that is served")
        .Add({{"digest", model->digest()}})
        .Set(1);
    gauges("spate_model_age_seconds", "Since its weights were written").Add({}).Set(age.count());
    gauges("spate_model_table_rows", "The rows of its table")
        .Add({})
        .Set(static_cast<double>(kept.table_rows));
    if (kept.quality.auc)
      gauges("spate_model_auc", "As its training measured it").Add({}).Set(*kept.quality.auc);
  }
  const Coverage coverage = [&] {
    const std::scoped_lock lock(state_->recent_mutex);
    return state_->recent.coverage();
  }();
  auto& missing = gauges("spate_column_missing_share", "Of recent rows, those that lack a value");
  auto& unseen =
      gauges("spate_column_unseen_share", "Of recent IDs, those that the model has no row for");
  for (const auto& [column, share] : coverage.missing) missing.Add({{"column", column}}).Set(share);
  for (const auto& [column, share] : coverage.unseen) unseen.Add({{"column", column}}).Set(share);

  const prometheus::TextSerializer serializer;
  return serializer.Serialize(state_->registry.Collect()) + serializer.Serialize(now.Collect());
}

}  // namespace spate::serving
