#include "spate/downpour/job_progress.h"

#include <array>
#include <cmath>
#include <ranges>

#include "spate/base/error.h"
#include "spate/base/units.h"

namespace spate {
namespace {

// Every number of the record but its steps and qualities, in the order of a checkpoint. Add only at
// the end.
template <class Self, class Visit>
void for_each_figure(Self& progress, const Visit& visit) {
  const auto each = [&](auto&... figures) { (visit(figures), ...); };
  auto& job_status = progress.job_status;
  auto& total = job_status.total;
  each(job_status.phase, job_status.pass, job_status.share, job_status.leased_again,
       job_status.seconds);
  each(total.rows, total.bad_rows, total.dense_bytes, total.sparse_bytes, total.loss, total.weight);
  each(total.staleness.pushes, total.staleness.sum, total.staleness.most);
  each(progress.stopping.best_loss, progress.stopping.last_gain);
  for (auto* pass : {&job_status.last, &job_status.kept}) {
    each(pass->keep, pass->progress.pass, pass->progress.rows, pass->progress.loss);
  }
  each(job_status.windows_trained, job_status.windows_retrained, job_status.final,
       progress.kept_steps);
  each(total.labels.positives, total.labels.all, job_status.offset);
}

constexpr size_t kFewestFigures = 24;  // the rest are 0 in a record from before they were added
constexpr double kLargestCount = 0x1p53;
constexpr size_t kLongestDigest = 64;

[[noreturn]] void refuse_progress() {
  throw InputError("the saved queue of work is not one of this job. Leave out --resume.");
}

std::span<const double> doubles_in(const NamedTensors& saved, std::string_view name) {
  return saved_tensor(saved, name, DType::kFloat64).host<double>();
}

WindowSet windows_in(const NamedTensors& saved, std::string_view name) {
  const auto words = saved_tensor(saved, name, DType::kUint64).host<uint64_t>();
  return {{words.begin(), words.end()}};
}

JobProgress figures_in(const NamedTensors& saved) {
  JobProgress progress;
  if (!saved.contains(JobProgress::kSteps)) return progress;
  const int64_t steps =
      saved_tensor(saved, JobProgress::kSteps, DType::kInt64, Shape{1}).host<int64_t>()[0];
  if (steps < 0 || static_cast<double>(steps) > kLargestCount) refuse_progress();
  progress.job_status.total.steps = steps;
  if (!saved.contains("queue/figures")) return progress;

  std::span figures = doubles_in(saved, "queue/figures");
  if (figures.size() < kFewestFigures) refuse_progress();
  for_each_figure(progress, [&]<class T>(T& figure) {
    if (figures.empty()) return;
    const double value = std::exchange(figures, figures.subspan(1)).front();
    if constexpr (std::is_same_v<T, double>) {
      figure = value;
    } else {
      if (!(std::abs(value) <= kLargestCount)) refuse_progress();
      figure = static_cast<T>(static_cast<int64_t>(value));
    }
  });
  JobStatus& job_status = progress.job_status;
  job_status.last.quality = Quality::restore(doubles_in(saved, "queue/last"));
  job_status.kept.quality = Quality::restore(doubles_in(saved, "queue/kept"));
  using enum JobStatus::Phase;
  if (job_status.pass < 0 || job_status.phase < kSetUp || job_status.phase > kRewind)
    refuse_progress();
  if (saved.contains("queue/replaces")) {
    const auto letters = saved_tensor(saved, "queue/replaces", DType::kInt32).host<int32_t>();
    if (letters.size() > kLongestDigest) refuse_progress();
    job_status.replaces.emplace(letters.begin(), letters.end());
  }
  return progress;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  steps += other.steps;
  rows += other.rows;
  bad_rows += other.bad_rows;
  dense_bytes += other.dense_bytes;
  sparse_bytes += other.sparse_bytes;
  loss += other.loss;
  weight += other.weight;
  staleness += other.staleness;
  labels = {labels.positives + other.labels.positives, labels.all + other.labels.all};
  return *this;
}

void JobProgress::audit(const Receipts& saved) {
  for (const auto [index, window] : std::views::enumerate(windows)) {
    if (window != Window::kTrained) continue;
    window = saved.covers(job_status.pass, index) ? Window::kSaved : Window::kLost;
  }
}

NamedTensors JobProgress::save(Allocator& allocator) const {
  std::vector<double> figures;
  for_each_figure(*this, [&](auto figure) { figures.push_back(static_cast<double>(figure)); });
  const auto those = [&](auto... states) {
    WindowSet set = {std::vector<uint64_t>(divide_up(windows.size(), WindowSet::kWordBits))};
    for (const auto [index, window] : std::views::enumerate(windows)) {
      if (((window == states) || ...)) set.insert(index);
    }
    return Tensor::of(allocator, set.words);
  };
  NamedTensors saved = {{kSteps, Tensor::of(allocator, std::array{job_status.total.steps})},
                        {"queue/figures", Tensor::of(allocator, figures)},
                        {"queue/last", Tensor::of(allocator, job_status.last.quality.save())},
                        {"queue/kept", Tensor::of(allocator, job_status.kept.quality.save())},
                        {"queue/done", those(Window::kTrained, Window::kSaved)},
                        {"queue/unsaved", those(Window::kTrained)},
                        {"queue/lost", those(Window::kLost)},
                        {"queue/first_pass", Tensor::of(allocator, first_pass.save())}};
  if (const auto& digest = job_status.replaces) {
    saved["queue/replaces"] =
        Tensor::of(allocator, std::vector<int32_t>(digest->begin(), digest->end()));
  }
  return saved;
}

JobStatus JobProgress::status_in(const NamedTensors& saved) { return figures_in(saved).job_status; }

JobProgress JobProgress::restore(const NamedTensors& saved) {
  JobProgress progress = figures_in(saved);
  if (!saved.contains("queue/figures")) return progress;
  const WindowSet done = windows_in(saved, "queue/done");
  // A record from before there were audits has only the one set, and is taken at its word.
  const bool audited = saved.contains("queue/lost");
  const WindowSet lost = audited ? windows_in(saved, "queue/lost") : WindowSet();
  const WindowSet unsaved = audited ? windows_in(saved, "queue/unsaved") : WindowSet();
  progress.windows.resize(done.words.size() * WindowSet::kWordBits);
  for (const auto [index, window] : std::views::enumerate(progress.windows)) {
    if (done.contains(index)) window = unsaved.contains(index) ? Window::kTrained : Window::kSaved;
    if (lost.contains(index)) window = Window::kLost;
  }
  progress.first_pass = Metrics::restore(doubles_in(saved, "queue/first_pass"));
  return progress;
}

void JobProgress::fit_windows(int64_t count) {
  if (!windows.empty() && std::ssize(windows) != round_up(count, WindowSet::kWordBits)) {
    refuse_progress();
  }
  windows.resize(count);
}

}  // namespace spate
