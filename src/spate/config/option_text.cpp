// An option's value to and from text.

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "spate/base/error.h"
#include "spate/base/local_path.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/config/options.h"

namespace spate {
namespace {

template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

[[noreturn]] void refuse(const Option& option, std::string_view text, std::string_view wanted) {
  throw InputError("--{} takes {}, not {}.{}", option.name, wanted, quote(text),
                   suggest(text, option.choices));
}

std::string format_range(std::string_view kind, const Option::Range& range) {
  std::string text = fmt::format("{} {} {}", kind, range.open ? "above" : "from", range.least);
  if (std::isfinite(range.most)) text += fmt::format(" up to {}", range.most);
  return text;
}

// Takes a finite number from the front of `text`.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(static_cast<double>(number))) return std::nullopt;
  text = {end, text.end()};
  return number;
}

// K, KiB and KB, and so on up to T. As with dd and sort, only KB is a thousand.
std::optional<double> unit_size(std::string_view unit) {
  std::string name(unit.substr(unit.starts_with(' ') ? 1 : 0));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.empty() || name == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(name.front());
  const std::string rest = name.substr(1);
  if (prefix == std::string_view::npos || !(rest.empty() || rest == "ib" || rest == "b")) return {};
  return std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
}

void read(const Option& option, const std::string& text, size_t& bytes) {
  std::string_view rest = text;
  const double size = take_number<double>(rest).value_or(-1) * unit_size(rest).value_or(NAN);
  if (size != 0 && !(size >= static_cast<double>(option.least_bytes) && size < 0x1p62)) {
    refuse(option, text,
           fmt::format("a size of at least 1{} with its unit, such as 512MiB or 2GB",
                       option.least_bytes < kMiB ? "KiB" : "MiB"));
  }
  bytes = static_cast<size_t>(size);
}

void read(const Option& option, const std::string& text, bool& flag) {
  if (text != "true" && text != "false") refuse(option, text, "true or false");
  flag = text == "true";
}

void read(const Option& option, const std::string& text, std::string& word) {
  if (!option.choices.empty() && !std::ranges::contains(option.choices, text)) {
    refuse(option, text, fmt::format("one of {}", fmt::join(option.choices, ", ")));
  }
  // Only DATA may be at an address.
  if (option.value == "FILE" || option.value == "DIR" || option.value == "MODEL") {
    require_local_path(fmt::format("--{}", option.name), text);
  }
  word = text;
}

template <class Number>
void read(const Option& option, const std::string& text, Number& target) {
  std::string_view rest = text;
  const std::optional<Number> number = take_number<Number>(rest);
  if (!number || !rest.empty() || !option.range.holds(static_cast<double>(*number))) {
    refuse(option, text,
           format_range(std::is_integral_v<Number> ? "a whole number" : "a number", option.range));
  }
  target = *number;
}

template <class Number>
void read(const Option& option, const std::string& text, std::optional<Number>& target) {
  read(option, text, target.emplace());
}

}  // namespace

void Option::parse(const std::vector<std::string>& items) const {
  std::visit(
      [&]<class T>(T* own) {
        if constexpr (List<T>) {
          own->resize(items.size());
          for (size_t i = 0; i < items.size(); ++i) read(*this, items[i], (*own)[i]);
        } else {
          if (items.size() != 1) throw InputError("--{} takes one value, not a list.", name);
          read(*this, items.front(), *own);
        }
      },
      field);
}

std::vector<std::string> Option::text() const {
  std::vector<std::string> items;
  std::visit(
      [&]<class T>(const T* own) {
        if constexpr (List<T>) {
          for (const auto& item : *own) items.push_back(fmt::to_string(item));
        } else if constexpr (std::is_same_v<T, std::string>) {
          if (!own->empty()) items.push_back(*own);
        } else if constexpr (requires { own->has_value(); }) {
          if (*own) items.push_back(fmt::to_string(**own));
        } else if (range.holds(static_cast<double>(*own))) {
          items.push_back(fmt::to_string(*own));
        }
      },
      field);
  return items;
}

std::string Option::shown() const {
  const std::vector<std::string> items = text();
  if (items.empty()) return "";
  if (const auto* const number = std::get_if<float*>(&field)) return fmt::format("{:g}", **number);
  if (const auto* const number = std::get_if<std::optional<float>*>(&field))
    return fmt::format("{:g}", (*number)->value_or(0));
  return fmt::to_string(fmt::join(items, ","));
}

std::string Option::describe() const {
  if (choices.empty()) return std::string(help);
  return fmt::format("{}: {}", help, fmt::join(choices, ", "));
}

std::string Option::describe_default() const {
  if (!otherwise.empty()) return fmt::format(fmt::runtime(otherwise), shown());
  return is_flag() ? "" : shown();
}

}  // namespace spate
