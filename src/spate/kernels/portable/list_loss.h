// The losses that set a row against others: against sampled items, or the rest of its group.

#pragma once

#include "spate/kernels/portable/groups.h"
#include "spate/kernels/portable/loss.h"

namespace spate::kernel {

// The negatives' part of a sampled softmax: the log of the sum of exp(logit) for each query,
// without the negatives that it should predict. It leaves each one's share of that sum in its
// logit's place.
struct LogPartition {
  static constexpr std::string_view kName = "log partition";
  static constexpr float kNever = -1e30F;
  Indices places;           // of the events
  Indices twins;            // [events]: the negative that is the event's own item, or -1
  std::span<float> logits;  // [queries, negatives]
  std::span<float> out;     // [queries]
  int64_t negatives = 1;
  // Each group has a query, which predicts all its items. Otherwise each event has one, which
  // predicts the next.
  bool by_group = false;

  auto operands() { return std::tie(places, twins, logits, out); }
  int64_t size() const { return std::ssize(twins); }

  // The query that an event works on, with those logits hidden; or -1.
  template <class Team = Solo>
  SPATE_PORTABLE int64_t begin(int64_t event, Team team = {}) const {
    if (by_group && rows_before(places, event) > 0) return -1;
    const int64_t query = by_group ? group_of(places, event) : event;
    const int64_t after = rows_after(places, event);
    const int64_t last = event + (by_group || after == 0 ? after : 1);
    team.once([&] {
      for (int64_t predicted = by_group ? event : event + 1; predicted <= last; ++predicted) {
        if (twins[predicted] >= 0) logits[query * negatives + twins[predicted]] = kNever;
      }
    });
    return query;
  }

  int64_t row_length() const { return negatives; }
  template <class Team = Solo>
  SPATE_PORTABLE void operator()(int64_t event, Team team = {}) const {
    const int64_t query = begin(event, team);
    if (query < 0) return;
    float* const own = &logits[query * negatives];
    const float log_sum = softmax(own, own, negatives, team);
    team.once([&] { out[query] = log_sum; });
  }
};

// What a listwise loss takes a row's label and output for. Its share of a group goes by the grade
// that the output predicts, so the loss is least where the pointwise one is (Bai et al., 2023).
// Scores then keep their unit, so the gate, the metrics and the exported graph need nothing new.
struct Grading {
  struct LogGrade {
    float value, slope;
  };

  static constexpr float kSharpness = 2;

  Pointwise loss = Pointwise::kLogistic;
  float zero = 0;  // the label of grade 0

  SPATE_PORTABLE float of_label(float label) const { return label > zero ? label - zero : 0; }
  // A regression's output is kept above 0 by a softplus.
  SPATE_PORTABLE LogGrade of_output(float output) const {
    if (loss == Pointwise::kLogistic) return {-log_loss(output, 1.0F), sigmoid(-output)};
    const float raised = kSharpness * (output - zero);
    if (raised < -15) return {raised, kSharpness};
    const float grade = log_loss(raised, 0.0F);
    return {std::log(grade), kSharpness * sigmoid(raised) / grade};
  }
};

// The cross-entropy between the shares of a group's labels and those of its outputs, times the mean
// of its weights. A group's first row does the work, and has the whole loss.
struct ListwiseLoss {
  static constexpr std::string_view kName = "listwise loss";
  static constexpr int64_t kUsualGroup = 32;
  Floats outputs;
  Floats labels;
  Floats weights;  // optional
  Indices places;
  std::span<float> out;
  std::span<float> slopes;  // of the group's loss, at each output
  Grading grading;

  auto operands() { return std::tie(outputs, labels, weights, places, out, slopes); }
  int64_t size() const { return std::ssize(out); }
  int64_t row_length() const { return kUsualGroup; }
  template <class Team = Solo>
  SPATE_PORTABLE void operator()(int64_t first, Team team = {}) const {
    if (rows_before(places, first) > 0) return;
    const int64_t rows = rows_after(places, first) + 1;
    const auto each_row = [&](auto body) {
      team.for_each(rows, [&](int64_t i) { body(first + i); });
    };
    float grades = 0;
    float largest = -INFINITY;
    each_row([&](int64_t i) {
      grades += grading.of_label(labels[i]);
      out[i] = grading.of_output(outputs[i]).value;
      largest = out[i] > largest ? out[i] : largest;
    });
    grades = team.sum(grades);
    largest = team.max(largest);
    float sum = 0;
    each_row([&](int64_t i) { sum += std::exp(out[i] - largest); });
    const float log_sum = std::log(team.sum(sum)) + largest;
    const bool is_graded = grades > 1e-4F;  // a label of grade 0 may have been rounded up
    float weight = is_graded ? 1 : 0;
    if (is_graded && !weights.empty()) {
      weight = team.sum_over(rows, [&](int64_t i) { return weights[first + i]; }) /
               static_cast<float>(rows);
    }
    float loss = 0;
    each_row([&](int64_t i) {
      const float wanted = is_graded ? grading.of_label(labels[i]) / grades : 0;
      loss += wanted * (log_sum - out[i]);
      slopes[i] =
          weight * (std::exp(out[i] - log_sum) - wanted) * grading.of_output(outputs[i]).slope;
      out[i] = 0;
    });
    loss = team.sum(loss);
    team.once([&] { out[first] = weight * loss; });
  }
};

struct ListwiseLossGradient {
  static constexpr std::string_view kName = "listwise loss gradient";
  Floats slopes;
  Indices places;
  Floats gradient;
  std::span<float> out;
  bool accumulate = false;

  auto operands() { return std::tie(slopes, places, gradient, out); }
  int64_t size() const { return std::ssize(out); }
  SPATE_PORTABLE void operator()(int64_t row) const {
    store(out[row], slopes[row] * gradient[row - rows_before(places, row)], accumulate);
  }
};

}  // namespace spate::kernel
