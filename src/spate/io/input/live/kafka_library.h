// librdkafka, loaded at run time. Linking to it would slow the start of every command.

#pragma once

#include <librdkafka/rdkafka.h>

namespace spate::input {

// The functions that Spate calls. The library stays loaded, so they are valid for good.
struct KafkaLibrary {
  decltype(&rd_kafka_conf_new) conf_new;
  decltype(&rd_kafka_conf_destroy) conf_destroy;
  decltype(&rd_kafka_conf_set) conf_set;
  decltype(&rd_kafka_conf_set_opaque) conf_set_opaque;
  decltype(&rd_kafka_conf_set_error_cb) conf_set_error_cb;
  decltype(&rd_kafka_conf_set_log_cb) conf_set_log_cb;
  decltype(&rd_kafka_new) create;
  decltype(&rd_kafka_destroy) destroy;
  decltype(&rd_kafka_poll) poll;
  decltype(&rd_kafka_err2str) err2str;
  decltype(&rd_kafka_last_error) last_error;
  decltype(&rd_kafka_metadata) metadata;
  decltype(&rd_kafka_metadata_destroy) metadata_destroy;
  decltype(&rd_kafka_topic_new) topic_new;
  decltype(&rd_kafka_topic_destroy) topic_destroy;
  decltype(&rd_kafka_queue_new) queue_new;
  decltype(&rd_kafka_queue_destroy) queue_destroy;
  decltype(&rd_kafka_consume_start_queue) consume_start_queue;
  decltype(&rd_kafka_consume_stop) consume_stop;
  decltype(&rd_kafka_consume_batch_queue) consume_batch_queue;
  decltype(&rd_kafka_message_destroy) message_destroy;
  decltype(&rd_kafka_query_watermark_offsets) query_watermark_offsets;
};

// Throws an InputError if it cannot be loaded.
KafkaLibrary load_kafka();

}  // namespace spate::input
