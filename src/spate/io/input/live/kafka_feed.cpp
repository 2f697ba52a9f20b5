// A Kafka topic whose messages are rows of text: a JSON object, or some lines of CSV.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/live/feed.h"
#include "spate/io/input/live/growing_text.h"
#include "spate/io/input/live/kafka_consumer.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

// With a line end. An object that is spread over lines becomes one.
std::string lines_of(std::string value) {
  if (value.starts_with(kByteOrderMark)) value.erase(0, kByteOrderMark.size());
  if (trim(value).starts_with('{') && trim(value).contains('\n') && nlohmann::json::accept(value))
    std::ranges::replace_if(value, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  if (!value.ends_with('\n')) value += '\n';
  return value;
}

// That of the files which a model was trained on, if they had one.
std::string header_of_model(const Schema& trained) {
  if (trained.no_header || trained.columns.empty()) return {};
  std::vector<std::string_view> names;
  for (const SchemaColumn& column : trained.columns) {
    if (!column.join && !std::ranges::contains(trained.partitions, column.name))
      names.emplace_back(column.name);
  }
  return fmt::format("{}\n", fmt::join(names, trained.delimiter.empty() ? "," : trained.delimiter));
}

class KafkaFeed final : public Feed {
 public:
  KafkaFeed(std::string brokers, std::string topic, const std::string& config_file, Reading reading)
      : topic_(std::move(topic)),
        reading_(std::move(reading)),
        consumer_(std::move(brokers), topic_, config_file, reading_.notify) {}

  std::vector<Chunk> poll() override {
    for (KafkaMessage& message : consumer_.poll(offsets_)) {
      message.value = lines_of(std::move(message.value));
      waiting_.push_back(std::move(message));
    }
    std::vector<Chunk> chunks;
    if (waiting_.empty() || (head_.empty() && !find_head())) return chunks;

    // A row is known by its line, which is one more than its offset. So a run of messages ends
    // after one of several lines.
    const auto follows = [](const KafkaMessage& a, const KafkaMessage& b) {
      return a.partition == b.partition && a.offset + 1 == b.offset &&
             a.value.find('\n') + 1 == a.value.size();
    };
    std::ranges::stable_sort(waiting_, {}, &KafkaMessage::partition);
    for (const auto run : waiting_ | std::views::chunk_by(follows)) {
      std::string text;
      for (const KafkaMessage& message : run) text += message.value;
      Bookmark place = {{.line = run.front().offset + 1}};
      cut_chunks(layout_for(run.front().partition), text, true, place, chunks);
      offsets_[run.front().partition] = run.back().offset + 1;
    }
    waiting_.clear();
    return chunks;
  }

  std::string name() const override { return "kafka:" + topic_; }
  nlohmann::json position() const override { return {{"offsets", offsets_}, {"header", header_}}; }
  void seek(const nlohmann::json& position) override {
    position.at("offsets").get_to(offsets_);
    position.at("header").get_to(header_);
    is_resumed_ = true;
  }

 private:
  File file_of(int32_t partition) const {
    return {.name = fmt::format("topic {}, partition {}", topic_, partition)};
  }

  const TextLayout& layout_for(int32_t partition) {
    if (const auto found = layouts_.find(partition); found != layouts_.end()) return found->second;
    return layouts_[partition] = layout_of(file_of(partition), head_, reading_, true).value();
  }

  // The first messages show the format. Those that are broken must not stop the job each time it
  // starts.
  bool find_head() {
    constexpr size_t kEnoughMessages = 100;
    for (;;) {
      const auto first = std::span(waiting_).first(std::min(waiting_.size(), kEnoughMessages));
      try {
        take_head(first);
        return true;
      } catch (const InputError& error) {
        if (first.size() < kEnoughMessages) {
          if (first.size() > 1)
            reading_.notify(fmt::format("waiting for more messages: {}", error.what()));
          return false;
        }
        if (!is_resumed_) throw;
        reading_.notify(fmt::format("skipping {} messages: {}", first.size(), error.what()));
      }
      for (const KafkaMessage& message : first) offsets_[message.partition] = message.offset + 1;
      waiting_.erase(waiting_.begin(), waiting_.begin() + kEnoughMessages);
    }
  }

  // Throws unless the messages have a sound row.
  void take_head(std::span<const KafkaMessage> messages) {
    std::string objects, text;
    for (const auto& value : messages | std::views::transform(&KafkaMessage::value)) {
      if (!valid_utf8(value) || value.contains('\0')) continue;
      const std::string_view line = trim(std::string_view(value).substr(0, value.find('\n')));
      (line.starts_with('{') && nlohmann::json::accept(line) ? objects : text) += value;
    }
    const std::string head = objects.empty() ? header_for(text) + text : objects;
    const std::optional<TextLayout> layout = layout_of(file_of(0), head, reading_, true);
    std::vector<Chunk> chunks;
    if (layout && (!objects.empty() || text.contains(layout->dialect.delimiter))) {
      Bookmark place;
      cut_chunks(*layout, std::string_view(head).substr(layout->first_row.offset), true, place,
                 chunks);
    }
    if (!layout || chunks.empty() || chunks.front().parse()->faults.count() == chunks.front().rows)
      throw InputError("topic {} has no rows of text. Spate reads JSON and CSV.", quote(topic_));
    header_ = head.substr(0, layout->first_row.offset);
    head_ = head;
  }

  // Rows of CSV may come with no header, or after the one that an earlier run has read.
  std::string header_for(std::string_view sample) const {
    const Schema& trained = reading_.trained;
    const std::string_view first = sample.substr(0, sample.find('\n'));
    const bool has_header = std::ranges::any_of(trained.targets, [&](const Target& target) {
      return fold(first).contains(fold(target.name));
    });
    const bool is_table =
        !trained.delimiter.empty() ||
        std::ranges::contains(std::array{"parquet", "orc", "arrow"}, trained.format);
    if (reading_.options.no_header) return {};
    if (!header_.empty()) return header_;
    return has_header || !is_table || trained.format == "criteo" ? "" : header_of_model(trained);
  }

  const std::string topic_;
  const Reading reading_;
  KafkaConsumer consumer_;
  KafkaOffsets offsets_;
  bool is_resumed_ = false;
  std::vector<KafkaMessage> waiting_;  // until there is a head
  std::string header_;
  std::string head_;  // that, and some rows
  std::map<int32_t, TextLayout> layouts_;
};

}  // namespace

std::unique_ptr<Feed> follow_kafka(std::string_view address, const std::string& config_file,
                                   Reading reading) {
  const std::string_view rest = address.substr(address.find("//") + 2);
  const size_t slash = rest.find('/');
  if (slash == 0 || slash == std::string_view::npos || slash + 1 == rest.size() ||
      rest.substr(slash + 1).contains('/'))
    throw InputError("{} is not kafka://HOST:PORT/TOPIC.", quote(address));
  if (!reading.options.encoding.empty())
    throw InputError("a topic's messages have to be UTF-8. Leave out --encoding.");
  return std::make_unique<KafkaFeed>(std::string(rest.substr(0, slash)),
                                     std::string(rest.substr(slash + 1)), config_file,
                                     std::move(reading));
}

}  // namespace spate::input
