#include "spate/io/input/read/notices.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/redact.h"

namespace spate::input {

nlohmann::json share_findings(BadRows& bad_rows, Notices& notices, Communicator& ranks) {
  using nlohmann::json;
  const json mine = {bad_rows.save(), notices.said()};
  ranks.for_each<uint8_t>(json::to_cbor(mine), [&](int /*rank*/, std::span<const uint8_t> bytes) {
    const json theirs = json::from_cbor(bytes.begin(), bytes.end());
    bad_rows.merge(theirs[0]);
    for (const json& notice : theirs[1]) notices.say(notice.get<std::string>());
  });
  json shared = bad_rows.save();
  for (json& example : shared.at("examples")) example = redact_values(example.get<std::string>());
  return shared;
}

Inspect notice_missing_weight(const Schema& schema, const Reading& reading) {
  const SchemaColumn* weight = schema.find(SchemaColumn::Kind::kWeight);
  if (weight == nullptr || !reading.options.weight.empty()) return [](const Header& /*header*/) {};
  return [name = weight->name, notify = reading.notify](const Header& header) {
    if (header.find(name) || header.style() == Header::Style::kSparse) return;
    notify(fmt::format("{} lacks the model's weight column, {}, so its rows count equally",
                       header.file_name(), quote(name)));
  };
}

Inspect notice_changed_columns(const Schema& schema, const Reading& reading) {
  return [known = any_of_names(schema.names()), notify = reading.notify,
          notice_weight = notice_missing_weight(schema, reading)](const Header& header) {
    notice_weight(header);
    for (const auto& [column, name] : std::views::enumerate(header.names())) {
      const Hint hint = header.hint(column);
      if (known(name) || hint == Hint::kStruct || hint == Hint::kRowName) continue;
      notify(fmt::format("column {} is not in the schema, so it is left out", quote(name)));
    }
  };
}

void notice_sorted_pipe(Sample start, const Schema& schema, const Reading& reading) {
  const std::vector<Target> targets = targets_as_named(schema, reading.options);
  if (targets.empty() || !start.front()->header->find(targets.front().name)) return;
  const Target& target = targets.front();
  const Labels labels(schema, reading.options);
  Classes classes;
  if (!target.is_regression()) classes.add(start, target.name, labels);
  const bool constant = !target.is_regression() && !classes.both();
  if (!constant && !is_sorted_by(outcomes_of(start, target, labels, schema.decimal))) return;
  const std::string_view runs =
      target.is_regression() ? "rise or fall" : "come in runs of one label";
  reading.notify(fmt::format(
      "the pipe seems to be sorted by {}, as its first rows {}. A pipe is shuffled only a "
      "window at a time, so the model would be poor and its figures far too good. Shuffle the "
      "rows, or save them to a file",
      sort_key_name(target), constant ? "all have the same one" : runs));
}

std::string sort_key_name(const Target& target) {
  return target.is_regression() ? "the target " + quote(target.name) : "label";
}

}  // namespace spate::input
