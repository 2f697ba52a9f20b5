// CSV, with whichever delimiter the file uses, and TSV.

#include <fmt/format.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/formats/csv_sniffer.h"
#include "spate/io/input/formats/delimited.h"

namespace spate::input {
namespace {

std::unique_ptr<Source> open_with(Preview& preview, const CsvLayout& layout) {
  const CsvLayout::Row& first = layout.rows.front();
  Header header(preview.file.name, "csv", Header::Style::kFlat);
  if (preview.reading.options.no_header) {
    const std::vector<std::string> names = positional_names(layout.width, preview);
    for (const std::string& name : names) header.add(name);
    return layout.open(preview, std::move(header), first.values == names);
  }

  require_utf8(preview, first.text, first.start.lines + 1);
  if (first.values.empty()) {
    throw InputError("{}, line {}: {}", preview.file.name, first.start.lines + 1, kStrayQuote);
  }
  for (const std::string& name : first.values) {
    if (name.empty()) {
      header.add(fmt::format("(column {})", header.names().size() + 1), Hint::kRowName);
    } else {
      header.add(name);
    }
  }
  return layout.open(preview, std::move(header), true);
}

std::unique_ptr<Source> open_csv(Preview& preview) {
  return open_with(preview, CsvLayout(preview, !preview.reading.options.no_header));
}

std::unique_ptr<Source> open_tsv(Preview& preview) {
  return open_with(preview, CsvLayout(preview, !preview.reading.options.no_header, "\t"));
}

// Any text is CSV of some sort, so only a header that names a model's column tells.
bool recognises_csv(const Preview& preview) {
  const Schema& trained = preview.reading.trained;
  if (trained.columns.empty() || preview.reading.options.no_header) return false;
  const CsvLayout layout(preview, true);
  return std::ranges::any_of(layout.rows.front().values,
                             [&](const std::string& name) { return trained.has_feature(name); });
}

bool never(const Preview& /*preview*/) { return false; }

}  // namespace

extern const Format kCsv = {"csv", recognises_csv, open_csv};
extern const Format kTsv = {"tsv", never, open_tsv};

}  // namespace spate::input
