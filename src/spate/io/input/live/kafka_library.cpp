#include "spate/io/input/live/kafka_library.h"

#include "spate/base/shared_library.h"

namespace spate::input {

KafkaLibrary load_kafka() {
  const SharedLibrary library("librdkafka.so.1", "kafka:// needs librdkafka",
                              "Install it, and add its folder to LD_LIBRARY_PATH.");
  return {
      .conf_new = SPATE_FIND(library, rd_kafka_conf_new),
      .conf_destroy = SPATE_FIND(library, rd_kafka_conf_destroy),
      .conf_set = SPATE_FIND(library, rd_kafka_conf_set),
      .conf_set_opaque = SPATE_FIND(library, rd_kafka_conf_set_opaque),
      .conf_set_error_cb = SPATE_FIND(library, rd_kafka_conf_set_error_cb),
      .conf_set_log_cb = SPATE_FIND(library, rd_kafka_conf_set_log_cb),
      .create = SPATE_FIND(library, rd_kafka_new),
      .destroy = SPATE_FIND(library, rd_kafka_destroy),
      .poll = SPATE_FIND(library, rd_kafka_poll),
      .err2str = SPATE_FIND(library, rd_kafka_err2str),
      .last_error = SPATE_FIND(library, rd_kafka_last_error),
      .metadata = SPATE_FIND(library, rd_kafka_metadata),
      .metadata_destroy = SPATE_FIND(library, rd_kafka_metadata_destroy),
      .topic_new = SPATE_FIND(library, rd_kafka_topic_new),
      .topic_destroy = SPATE_FIND(library, rd_kafka_topic_destroy),
      .queue_new = SPATE_FIND(library, rd_kafka_queue_new),
      .queue_destroy = SPATE_FIND(library, rd_kafka_queue_destroy),
      .consume_start_queue = SPATE_FIND(library, rd_kafka_consume_start_queue),
      .consume_stop = SPATE_FIND(library, rd_kafka_consume_stop),
      .consume_batch_queue = SPATE_FIND(library, rd_kafka_consume_batch_queue),
      .message_destroy = SPATE_FIND(library, rd_kafka_message_destroy),
      .query_watermark_offsets = SPATE_FIND(library, rd_kafka_query_watermark_offsets),
  };
}

}  // namespace spate::input
