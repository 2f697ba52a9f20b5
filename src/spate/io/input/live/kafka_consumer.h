// Reads every partition of a topic from offsets that the caller keeps. It joins no group and
// commits nothing, since only the model knows what it has learnt.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "spate/base/text.h"
#include "spate/base/trace.h"
#include "spate/io/input/live/kafka_library.h"

namespace spate::input {

struct KafkaMessage {
  int32_t partition = 0;
  int64_t offset = 0;
  std::string value;
};

// By partition, that of the next message.
using KafkaOffsets = std::map<int32_t, int64_t>;

// One thread at a time may use it.
class KafkaConsumer {
 public:
  // `config_file` may be "". Throws InputError for a property that librdkafka refuses.
  KafkaConsumer(std::string brokers, std::string topic, const std::string& config_file,
                Notify notify);
  KafkaConsumer(const KafkaConsumer&) = delete;
  KafkaConsumer& operator=(const KafkaConsumer&) = delete;
  ~KafkaConsumer();

  // What has come, after a moment's wait. It starts each partition that it finds at its place in
  // `offsets`, and notes there where it starts one that has none.
  std::vector<KafkaMessage> poll(KafkaOffsets& offsets);

 private:
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  void configure(rd_kafka_conf_t& config, const std::string& file);
  void find_partitions(KafkaOffsets& offsets);
  void start(int32_t partition, int64_t offset);
  void handle_fault(const rd_kafka_message_t& event);

  const KafkaLibrary kafka_ = load_kafka();
  const std::string brokers_;
  const std::string topic_name_;
  const Notify notify_;
  bool starts_at_end_ = false;
  std::string outage_;  // the latest cause that librdkafka gave

  Owned<rd_kafka_t> client_{nullptr, kafka_.destroy};
  Owned<rd_kafka_topic_t> topic_{nullptr, kafka_.topic_destroy};
  Owned<rd_kafka_queue_t> queue_{nullptr, kafka_.queue_destroy};
  std::set<int32_t> started_;
  Clock::time_point next_search_;
  std::optional<Clock::time_point> away_since_;
};

}  // namespace spate::input
