// Spate's values to and from messages. Private to this folder. Whatever is read from a message is
// checked, and throws InputError.

#pragma once

#include <spate.pb.h>

#include <span>
#include <string>

#include "spate/comm/wire.h"
#include "spate/downpour/lease.h"
#include "spate/downpour/server_shard.h"

namespace spate::rpc {

// No message may be larger, in either direction.
inline constexpr size_t kLargestMessage = 8 * kMiB;

template <class T>
std::span<const T> values_of(const std::string& bytes) {
  if (bytes.size() % sizeof(T) != 0) {
    throw InputError("{} bytes are not a list of values of {} bytes.", bytes.size(), sizeof(T));
  }
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

// Sizes a field for that many values, which the caller must write.
template <class T>
std::span<T> make_room(std::string* bytes, size_t count) {
  bytes->resize_and_overwrite(count * sizeof(T), [](char* /*data*/, size_t size) { return size; });
  return {reinterpret_cast<T*>(bytes->data()), count};
}

template <class T>
std::string_view bytes_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

using TensorMessages = google::protobuf::RepeatedPtrField<v1::Tensor>;

v1::Tensor message_of(std::string_view name, const Tensor& tensor);
Tensor value_of(const v1::Tensor& message, Allocator& allocator);
void add_tensors(const NamedTensors& tensors, TensorMessages* messages);
NamedTensors value_of(const TensorMessages& messages, Allocator& allocator);

v1::ShardSpec message_of(const ShardOptions& options);
ShardOptions value_of(const v1::ShardSpec& spec);
v1::JobSpec message_of(const QueueOptions& options);
QueueOptions value_of(const v1::JobSpec& spec);

v1::Receipts message_of(const Receipts& receipts);
Receipts value_of(const v1::Receipts& message);
v1::Lease message_of(const Lease& lease, int thread);
Lease value_of(const v1::Lease& message);
v1::FinishRequest message_of(const LeaseResult& report);
LeaseResult value_of(const v1::FinishRequest& message, Allocator& allocator);
v1::Standing message_of(const JobStatus& job_status);
JobStatus value_of(const v1::Standing& message);

}  // namespace spate::rpc
