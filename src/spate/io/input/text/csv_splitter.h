// Finds the cells of delimited text in its commonest form, with no quotes and no blank lines. It
// copies nothing, and so takes a fifth of the time of Arrow's parser, which reads every other form.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace spate::input {

// Refers to the text.
class CsvSplitter {
 public:
  // Nothing if the text has a quote, or is not that many lines of that many cells, all ended by LF
  // or all by CRLF.
  static std::optional<CsvSplitter> split(std::string_view text, char delimiter, int64_t rows,
                                          int64_t columns);

  struct Row {
    const char* text;
    const uint32_t* starts;

    std::string_view operator[](size_t column) const {
      return {text + starts[column], starts[column + 1] - starts[column] - 1};
    }
  };

  Row row(int64_t index) const { return {text_, &starts_[index * marks_in_row_]}; }
  // `cells` has a place for each row.
  void read(int64_t column, std::span<std::string_view> cells) const;

 private:
  const char* text_ = nullptr;
  int64_t marks_in_row_ = 0;
  // 0, and then the position after each mark: a delimiter, a CR or an LF.
  std::unique_ptr<uint32_t[]> starts_;  // NOLINT(modernize-avoid-c-arrays): left uninitialised
};

}  // namespace spate::input
