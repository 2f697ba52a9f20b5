#include "spate/io/model/tensor_file.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/future.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/base/units.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/model/checksum.h"

namespace spate {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

struct ValueType {
  DType ours;
  const std::shared_ptr<arrow::DataType>& (*theirs)();
};

constexpr auto kValueTypes = std::to_array<ValueType>({{DType::kFloat32, arrow::float32},
                                                       {DType::kFloat64, arrow::float64},
                                                       {DType::kInt32, arrow::int32},
                                                       {DType::kInt64, arrow::int64},
                                                       {DType::kUint16, arrow::uint16},
                                                       {DType::kUint32, arrow::uint32},
                                                       {DType::kUint64, arrow::uint64}});

template <class Failure>
void check(const arrow::Status& status) {
  throw_if_out_of_memory(status);
  if (!status.ok()) throw Failure("{}", status.message());
}

template <class Failure, class Value>
Value checked(arrow::Result<Value> result) {
  check<Failure>(result.status());
  return std::move(result).ValueUnsafe();
}

// Arrow's code expects a status, and is not written to be unwound.
arrow::Status status_of(FunctionRef<void()> call) {
  try {
    call();
    return arrow::Status::OK();
  } catch (const IoError& error) {
    return arrow::Status::IOError(error.what());
  }
}

// The file's owner opens and closes it.
template <class Interface>
class Borrowed : public Interface {
 public:
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return position; }

 protected:
  int64_t position = 0;
};

// Hashes the bytes on their way out, while they are in the cache, and keeps the disk busy with
// them.
class Output final : public Borrowed<arrow::io::OutputStream> {
 public:
  explicit Output(File& file) : file_(file) {}

  uint64_t checksum() const { return checksum_.value(); }

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    const std::span bytes(static_cast<const std::byte*>(data), size);
    checksum_.add(bytes);
    const int64_t before = std::exchange(position, position + size);
    return status_of([&] {
      file_.append(bytes);
      if (position / kBytesPerSync > before / kBytesPerSync) file_.start_sync();
    });
  }

 private:
  static constexpr int64_t kBytesPerSync = 2 * kMiB;

  File& file_;
  Checksum checksum_;
};

// Unlike Arrow's own file, it reads on the caller's thread, and never allocates more than the file
// holds, whatever lengths the file claims.
class Input final : public Borrowed<arrow::io::RandomAccessFile> {
 public:
  explicit Input(const File& file) : file_(file), size_(static_cast<int64_t>(file.size())) {}

  arrow::Result<int64_t> GetSize() override { return size_; }

  arrow::Status Seek(int64_t to) override {
    position = std::clamp<int64_t>(to, 0, size_);
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Read(int64_t size, void* into) override {
    const int64_t start = position;
    const std::span bytes(static_cast<std::byte*>(into), available(size));
    ARROW_RETURN_NOT_OK(status_of([&] { position += file_.read(start, bytes); }));
    return position - start;
  }

  arrow::Result<BufferPointer> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(BufferPointer buffer,
                          arrow::AllocateBuffer(available(size), arrow::system_memory_pool()));
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(buffer->size(), buffer->mutable_data()));
    return arrow::SliceBuffer(std::move(buffer), 0, got);
  }

  using RandomAccessFile::ReadAsync;
  arrow::Future<BufferPointer> ReadAsync(const arrow::io::IOContext& /*context*/, int64_t at,
                                         int64_t size, bool allow_short_read) override {
    return ReadAt(at, size, allow_short_read);
  }

 private:
  int64_t available(int64_t size) const { return std::clamp<int64_t>(size, 0, size_ - position); }

  const File& file_;
  int64_t size_;
};

// A view of the tensor as `length` items that each have the given extents.
std::shared_ptr<arrow::ArrayData> to_array(const Tensor& tensor, int64_t length,
                                           std::span<const int64_t> extents) {
  if (extents.empty()) {
    const auto type = std::ranges::find(kValueTypes, tensor.type(), &ValueType::ours);
    ensure(type != kValueTypes.end(), "a model cannot hold {} values", tensor.type());
    ensure(tensor.place().host_can_access(), "a tensor on {} cannot be saved", tensor.place());
    const auto values = arrow::Buffer::Wrap(tensor.bytes().data(), tensor.bytes().size());
    return arrow::ArrayData::Make(type->theirs(), length, {nullptr, values}, 0);
  }
  ensure(std::in_range<int32_t>(extents[0]), "a tensor of shape {} is too long", tensor.shape());
  const auto items = to_array(tensor, length * extents[0], extents.subspan(1));
  const auto type = arrow::fixed_size_list(items->type, static_cast<int32_t>(extents[0]));
  return arrow::ArrayData::Make(type, length, {nullptr}, {items}, 0);
}

std::shared_ptr<arrow::RecordBatch> to_batch(const NamedTensors& piece, Layout layout) {
  const bool whole = layout == Layout::kWhole;
  const int64_t rows = whole ? 1 : piece.begin()->second.rows();
  arrow::FieldVector fields;
  arrow::ArrayDataVector columns;
  for (const auto& [name, tensor] : piece) {
    columns.push_back(to_array(tensor, rows, tensor.shape().extents().subspan(whole ? 0 : 1)));
    fields.push_back(arrow::field(name, columns.back()->type, /*nullable=*/false));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

// Takes a column that Arrow has validated.
Tensor to_tensor(const arrow::ArrayData& column, Layout layout, Allocator& allocator) {
  std::vector<int64_t> extents;
  if (layout == Layout::kPieces) extents.push_back(column.length);
  const arrow::ArrayData* values = &column;
  while (values->type->id() == arrow::Type::FIXED_SIZE_LIST && values->GetNullCount() == 0) {
    extents.push_back(static_cast<const arrow::FixedSizeListType&>(*values->type).list_size());
    values = values->child_data[0].get();
  }
  const auto type = std::ranges::find(kValueTypes, values->type->id(),
                                      [](const ValueType& each) { return each.theirs()->id(); });
  if (type == kValueTypes.end() || values->GetNullCount() > 0 || extents.size() > Shape::kMaxRank) {
    throw InputError("a column of {} is not a tensor", quote(column.type->ToString()));
  }
  Tensor tensor(allocator, Place::host(), type->ours, Shape(extents));
  std::copy_n(values->GetValues<std::byte>(1), tensor.bytes().size(), tensor.bytes().begin());
  return tensor;
}

NamedTensors to_piece(const arrow::RecordBatch& batch, Layout layout, Allocator& allocator) {
  check<InputError>(batch.ValidateFull());
  if (layout == Layout::kWhole && batch.num_rows() != 1) {
    throw InputError("it has {} rows, not one", batch.num_rows());
  }
  NamedTensors piece;
  for (int column = 0; column < batch.num_columns(); ++column) {
    piece[batch.column_name(column)] = to_tensor(*batch.column_data(column), layout, allocator);
  }
  return piece;
}

template <class Options>
Options on_this_thread() {
  Options options = Options::Defaults();
  options.use_threads = false;
  options.memory_pool = arrow::system_memory_pool();
  return options;
}

}  // namespace

uint64_t write_tensors(File& file, Layout layout, FunctionRef<void(TakePiece)> produce) {
  Output output(file);
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
  produce([&](const NamedTensors& piece) {
    const auto batch = to_batch(piece, layout);
    if (!writer) {
      writer = checked<IoError>(arrow::ipc::MakeFileWriter(
          &output, batch->schema(), on_this_thread<arrow::ipc::IpcWriteOptions>()));
    }
    check<IoError>(writer->WriteRecordBatch(*batch));
  });
  ensure(writer != nullptr, "{} was given no piece", file.path());
  check<IoError>(writer->Close());
  return output.checksum();
}

void read_tensors(const File& file, Layout layout, Allocator& allocator, TakePiece take) {
  const auto reader = checked<InputError>(arrow::ipc::RecordBatchFileReader::Open(
      std::make_shared<Input>(file), on_this_thread<arrow::ipc::IpcReadOptions>()));
  for (int batch = 0; batch < reader->num_record_batches(); ++batch) {
    take(to_piece(*checked<InputError>(reader->ReadRecordBatch(batch)), layout, allocator));
  }
}

}  // namespace spate
