#include "spate/io/input/encode/number_coder.h"

#include <fmt/format.h>

#include <functional>

#include "spate/io/input/encode/keys.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {
namespace {

// A scale is stored in the model, so it must not copy a value that could be a phone or an account
// number, even from a column that is read as numbers.
bool could_identify(double value) { return std::abs(value) >= 1e5 && value == std::trunc(value); }

// The whole number in [low, high) that ends in the most zeros.
double roundest_between(double low, double high) {
  const double size = std::min(std::max(std::abs(low), std::abs(high)), 1e308);
  for (auto zeros = static_cast<int>(std::log10(size)); zeros >= 0; --zeros) {
    const double step = std::pow(10.0, zeros);
    const double round = std::ceil(low / step) * step;
    if (round >= low && round < high) return round;
  }
  return low;
}

// Near the small end of the sizes, so that a long tail is compressed whatever it is measured in.
double fit_unit(const std::vector<double>& values) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::isnormal(value)) sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return 1;
  const auto small = sizes.begin() + std::ssize(sizes) / 20;
  std::ranges::nth_element(sizes, small);
  return could_identify(*small) ? roundest_between(0.9 * *small, *small) : *small;
}

// An edge that parts the values within `slack` places of where sorted[place] does.
double round_edge(const std::vector<double>& sorted, size_t place, size_t slack) {
  const double last = sorted[std::min(place + slack, sorted.size() - 1)];
  const auto next = std::ranges::upper_bound(sorted, last);
  return roundest_between(sorted[place - std::min(place, slack)],
                          next == sorted.end() ? last + std::abs(last) + 1 : *next);
}

std::vector<double> fit_edges(const std::vector<double>& sorted) {
  constexpr size_t kRowsPerBucket = 200;
  const size_t buckets = std::clamp<size_t>(sorted.size() / kRowsPerBucket, 4, 32);
  std::vector<double> edges;
  for (size_t i = 1; i < buckets; ++i) {
    const size_t place = (sorted.size() - 1) * i / buckets;
    const double edge = could_identify(sorted[place])
                            ? round_edge(sorted, place, sorted.size() / buckets / 8)
                            : sorted[place];
    if (edges.empty() || edge > edges.back()) edges.push_back(edge);
  }
  return edges;
}

}  // namespace

NumberScale fit_scale(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  std::ranges::sort(values);
  NumberScale scale{.unit = fit_unit(values), .edges = fit_edges(values)};

  const auto count = static_cast<double>(values.size());
  for (double& value : values) value = compress(value, scale.unit);
  scale.mean = std::ranges::fold_left(values, 0.0, std::plus()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - scale.mean) * (value - scale.mean);
  if (values.front() != values.back() && std::isnormal(squares / count)) {
    scale.deviation = std::sqrt(squares / count);
  }
  return scale;
}

// An integer keeps its digits. Any other spelling, such as 1,234 or 1e3, is spelt anew.
uint64_t exact_key(std::string_view text, Number number, uint64_t seed) {
  if (number.state != Number::State::kValue) return key_of("", seed);
  text = id_text(text);
  return is_integer(text) && !text.starts_with('+') ? key_of(text, seed)
                                                    : key_of(fmt::to_string(number.value), seed);
}

NumberCoder::NumberCoder(NumberScale scale, Spelling spelling, std::span<const uint64_t> seeds,
                         bool exact, bool tabulate)
    : scale_(std::move(scale)),
      spelling_(spelling),
      seeds_(seeds.begin(), seeds.end()),
      exact_(exact) {
  if (!tabulate) return;
  const auto add = [&](std::string_view text) {
    const CodedNumber coded = compute(text, DecimalMark::kPoint);
    values_.push_back(coded.value);
    keys_.push_back(coded.keys);
  };
  add("");
  for (int length = 1, count = 10; length <= 3; ++length, count *= 10) {
    for (int value = 0; value < count; ++value) add(fmt::format("{:0{}}", value, length));
  }
}

CodedNumber NumberCoder::compute(std::string_view text, DecimalMark mark) const {
  const Number number = parse_feature(text, mark, spelling_);
  if (number.state != Number::State::kValue) {
    CodedNumber coded{.state = number.state};
    for (size_t i = 0; i < keys(); ++i) coded.keys[i] = key_of("", seeds_[i]);
    return coded;
  }
  CodedNumber coded = code_value(number.value);
  if (exact_) coded.keys[keys() - 1] = exact_key(text, number, seeds_.back());
  return coded;
}

CodedNumber NumberCoder::code(double number) const {
  if (std::isnan(number)) return code("", DecimalMark::kPoint);
  const auto whole = static_cast<int64_t>(number);
  const bool is_whole = static_cast<double>(whole) == number;
  if (!values_.empty() && is_whole && !std::signbit(number) && whole < 1000)
    return look_up(whole + (whole < 10 ? 1 : whole < 100 ? 11 : 111));

  CodedNumber coded = code_value(number);
  if (!exact_) return coded;
  const fmt::format_int digits(whole);
  coded.keys[keys() - 1] = is_whole && whole != 0  // a zero keeps its sign
                               ? key_of({digits.data(), digits.size()}, seeds_.back())
                               : key_of(fmt::to_string(number), seeds_.back());
  return coded;
}

CodedNumber NumberCoder::code_value(double value) const {
  CodedNumber coded{.state = Number::State::kValue, .value = normalise(value, scale_)};
  if (keys() > (exact_ ? 1 : 0)) coded.keys[0] = key_of_index(bucket_of(value, scale_), seeds_[0]);
  return coded;
}

}  // namespace spate::input
