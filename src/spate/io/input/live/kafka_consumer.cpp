#include "spate/io/input/live/kafka_consumer.h"

#include <array>
#include <fstream>
#include <ranges>

#include "spate/base/error.h"
#include "spate/io/input/live/feed.h"
#include "spate/io/input/text/scanner.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

using KafkaProperties = std::map<std::string, std::string>;

constexpr int kBrokerMilliseconds = 500;  // for an answer; a stop request waits this long

KafkaProperties read_properties(const std::string& path) {
  KafkaProperties properties;
  if (path.empty()) return properties;
  std::ifstream file(path);
  if (file.peek(); !file.is_open() || file.bad())
    throw InputError("--kafka-config {} cannot be read.", path);
  int64_t number = 1;
  for (std::string text; std::getline(file, text); ++number) {
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    const std::string_view line = trim(text);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    // The line may be a password, so it is not quoted.
    if (equals == std::string_view::npos)
      throw InputError("{}, line {}: it is not KEY=VALUE.", path, number);
    properties[std::string(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
  }
  return properties;
}

}  // namespace

KafkaConsumer::KafkaConsumer(std::string brokers, std::string topic, const std::string& config_file,
                             Notify notify)
    : brokers_(std::move(brokers)), topic_name_(std::move(topic)), notify_(std::move(notify)) {
  Owned<rd_kafka_conf_t> config(kafka_.conf_new(), kafka_.conf_destroy);
  configure(*config, config_file);
  kafka_.conf_set_opaque(config.get(), this);
  kafka_.conf_set_log_cb(config.get(), nullptr);
  kafka_.conf_set_error_cb(config.get(), [](rd_kafka_t*, int, const char* cause, void* self) {
    static_cast<KafkaConsumer*>(self)->outage_ = cause;
  });
  std::array<char, 512> fault{};
  client_.reset(kafka_.create(RD_KAFKA_CONSUMER, config.get(), fault.data(), fault.size()));
  if (!client_) throw InputError("cannot read from Kafka: {}. Check --kafka-config.", fault.data());
  std::ignore = config.release();  // NOLINT(bugprone-unused-return-value): the client owns it
  topic_.reset(kafka_.topic_new(client_.get(), topic_name_.c_str(), nullptr));
  if (!topic_) throw InputError("{} cannot be the name of a topic.", quote(topic_name_));
  queue_.reset(kafka_.queue_new(client_.get()));
}

KafkaConsumer::~KafkaConsumer() {
  for (const int32_t partition : started_) kafka_.consume_stop(topic_.get(), partition);
}

void KafkaConsumer::configure(rd_kafka_conf_t& config, const std::string& file) {
  KafkaProperties properties = read_properties(file);
  starts_at_end_ = std::ranges::contains(std::array{"latest", "largest", "end"},
                                         properties["auto.offset.reset"]);
  properties.merge(KafkaProperties{{"client.id", "spate"},
                                   {"fetch.wait.max.ms", "100"},
                                   {"fetch.queue.backoff.ms", "10"},
                                   {"reconnect.backoff.max.ms", "1000"},
                                   {"socket.keepalive.enable", "true"}});
  properties["bootstrap.servers"] = brokers_;
  properties["auto.offset.reset"] = "error";  // so that a gap is told of
  properties["enable.auto.commit"] = properties["enable.auto.offset.store"] = "false";
  properties["auto.commit.enable"] = "false";
  for (const auto& [key, value] : properties) {
    if (std::array<char, 512> fault{};
        kafka_.conf_set(&config, key.c_str(), value.c_str(), fault.data(), fault.size()) !=
        RD_KAFKA_CONF_OK)
      throw InputError("--kafka-config {}: {}.", file, fault.data());
  }
}

std::vector<KafkaMessage> KafkaConsumer::poll(KafkaOffsets& offsets) {
  if (Clock::now() >= next_search_) find_partitions(offsets);
  std::vector<KafkaMessage> messages;
  std::array<rd_kafka_message_t*, 256> events{};
  int64_t bytes = 0;
  const Clock::time_point started = Clock::now();
  for (int64_t count = events.size(); count == std::ssize(events) && bytes < kPollBytes &&
                                      std::ssize(messages) < kPollRows &&
                                      seconds_since(started) < 0.2;) {
    count = kafka_.consume_batch_queue(queue_.get(), 50, events.data(), events.size());
    for (rd_kafka_message_t* taken : std::span(events).first(std::max<int64_t>(count, 0))) {
      const Owned<rd_kafka_message_t> event(taken, kafka_.message_destroy);
      if (event->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        handle_fault(*event);
        continue;
      }
      messages.emplace_back(event->partition, event->offset);
      if (event->len > 0)
        messages.back().value.assign(static_cast<const char*>(event->payload), event->len);
      bytes += static_cast<int64_t>(event->len);
    }
  }
  while (kafka_.poll(client_.get(), 0) > 0) {
  }
  return messages;
}

// A topic may gain partitions. This also shows whether the brokers are there.
void KafkaConsumer::find_partitions(KafkaOffsets& offsets) {
  const rd_kafka_metadata_t* found = nullptr;
  rd_kafka_resp_err_t error =
      kafka_.metadata(client_.get(), 0, topic_.get(), &found, kBrokerMilliseconds);
  const Owned<const rd_kafka_metadata_t> metadata(found, kafka_.metadata_destroy);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
    error = metadata->topic_cnt > 0 ? metadata->topics->err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;

  // Only on a first start does the user choose. A partition that is new since has only new rows.
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR && offsets.empty() && starts_at_end_) {
    for (const auto& partition :
         std::span(metadata->topics->partitions, metadata->topics->partition_cnt)) {
      int64_t first = 0;
      error =
          kafka_.query_watermark_offsets(client_.get(), topic_name_.c_str(), partition.id, &first,
                                         &offsets[partition.id], 4 * kBrokerMilliseconds);
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR) continue;
      offsets.clear();
      break;
    }
  }
  const bool failed = error != RD_KAFKA_RESP_ERR_NO_ERROR;
  next_search_ = Clock::now() + std::chrono::milliseconds(failed ? 2 * kBrokerMilliseconds : 5000);
  if (failed) {
    kafka_.poll(client_.get(), 0);
    if (!away_since_) {
      away_since_ = Clock::now();
      notify_(fmt::format("waiting for topic {} at {}: {}", quote(topic_name_), brokers_,
                          outage_.empty() ? kafka_.err2str(error) : outage_));
    }
    return;
  }
  outage_.clear();
  if (const auto since = std::exchange(away_since_, std::nullopt))
    notify_(
        fmt::format("reached topic {} after {:.1f} s", quote(topic_name_), seconds_since(*since)));
  for (const auto& partition :
       std::span(metadata->topics->partitions, metadata->topics->partition_cnt)) {
    const auto kept = offsets.find(partition.id);
    if (!started_.contains(partition.id))
      start(partition.id, kept != offsets.end() ? kept->second : RD_KAFKA_OFFSET_BEGINNING);
  }
}

void KafkaConsumer::start(int32_t partition, int64_t offset) {
  if (kafka_.consume_start_queue(topic_.get(), partition, offset, queue_.get()) != 0) {
    throw IoError("cannot read partition {} of topic {}: {}.", partition, quote(topic_name_),
                  kafka_.err2str(kafka_.last_error()));
  }
  started_.insert(partition);
}

// librdkafka itself tries again after any other.
void KafkaConsumer::handle_fault(const rd_kafka_message_t& event) {
  if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
  if (event.err != RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    return notify_(fmt::format("waiting for partition {} of topic {}: {}", event.partition,
                               quote(topic_name_), kafka_.err2str(event.err)));
  }
  notify_(fmt::format(
      "partition {} of topic {} no longer has the model's position, so it is read from the oldest "
      "message that it has. Rows may have expired unread, or the topic was made anew",
      event.partition, quote(topic_name_)));
  kafka_.consume_stop(topic_.get(), event.partition);
  start(event.partition, RD_KAFKA_OFFSET_BEGINNING);
}

}  // namespace spate::input
