// CSV, with whichever delimiter the file uses, and TSV.

#include <fmt/format.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/formats/csv_sniffer.h"
#include "spate/io/input/formats/delimited.h"

namespace spate::input {
namespace {

std::unique_ptr<Source> open_table(Probe& probe, const TableHead& head) {
  const TableHead::Row& first = head.rows.front();
  Header header(probe.file.name, "csv", Header::Style::kFlat);
  if (probe.reading.options.no_header) {
    const std::vector<std::string> names = positional_names(head.width, probe);
    for (const std::string& name : names) header.add(name);
    return head.open(probe, std::move(header), first.values == names);
  }

  require_utf8(probe, first.text, first.start.lines + 1);
  if (first.values.empty()) {
    throw InputError("{}, line {}: {}", probe.file.name, first.start.lines + 1, kStrayQuote);
  }
  for (const std::string& name : first.values) {
    if (name.empty()) {
      header.add(fmt::format("(column {})", header.names().size() + 1), Hint::kRowName);
    } else {
      header.add(name);
    }
  }
  return head.open(probe, std::move(header), true);
}

std::unique_ptr<Source> open_csv(Probe& probe) {
  return open_table(probe, TableHead(probe, !probe.reading.options.no_header));
}

std::unique_ptr<Source> open_tsv(Probe& probe) {
  return open_table(probe, TableHead(probe, !probe.reading.options.no_header, "\t"));
}

// Any text is CSV of some sort, so only a header that names a model's column tells.
bool recognises_csv(const Probe& probe) {
  const Schema& trained = probe.reading.trained;
  if (trained.columns.empty() || probe.reading.options.no_header) return false;
  const TableHead head(probe, true);
  return std::ranges::any_of(head.rows.front().values,
                             [&](const std::string& name) { return trained.has_feature(name); });
}

bool never(const Probe& /*probe*/) { return false; }

}  // namespace

extern const Format kCsv = {"csv", recognises_csv, open_csv};
extern const Format kTsv = {"tsv", never, open_tsv};

}  // namespace spate::input
