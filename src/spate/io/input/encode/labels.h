// Which label values mean a click, and which numbers can be regression labels.

#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spate/io/input/options.h"
#include "spate/io/input/schema.h"
#include "spate/io/input/text/spelling.h"

namespace spate::input {

class Labels {
 public:
  // Those of the schema, and of the options, which win.
  Labels(const Schema& schema, const InputOptions& options);

  const std::vector<std::string>& positive() const { return positive_; }
  const std::vector<std::string>& negative() const { return negative_; }

  // Nothing if the value is neither positive nor negative. A boolean may be spelt in any way.
  std::optional<bool> is_positive(std::string_view text) const {
    const bool is_one_digit = text.size() == 1 && is_digit(text[0]);
    return is_one_digit ? digits_[text[0] - '0'] : work_out(text);
  }
  // Why such a value makes its row bad.
  std::string refusal(std::string_view column, std::string_view text) const;

 private:
  std::optional<bool> work_out(std::string_view text) const;

  std::vector<std::string> positive_;
  std::vector<std::string> negative_;
  std::optional<bool> true_is_positive_;        // if they are booleans
  std::array<std::optional<bool>, 10> digits_;  // the commonest texts, worked out beforehand
};

inline bool is_regression_label(Number number) {
  return number.state == Number::State::kValue && std::isfinite(static_cast<float>(number.value));
}

// The schema's targets, under the names that the options give their columns in this input.
std::vector<Target> targets_as_named(const Schema& schema, const InputOptions& options);

// Each as label_text(), sorted and without repeats.
std::vector<std::string> label_texts(std::vector<std::string> values);

}  // namespace spate::input
