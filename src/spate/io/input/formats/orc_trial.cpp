#include "spate/io/input/formats/orc_trial.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <cstring>
#include <orc/OrcFile.hh>
#include <sstream>
#include <unordered_map>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

class OrcPool final : public orc::MemoryPool {
 public:
  char* malloc(uint64_t size) override {
    // Empty buffers would share one address.
    const auto bytes = static_cast<int64_t>(std::clamp<uint64_t>(size, 1, INT64_MAX / 2));
    arrow::Result<std::unique_ptr<arrow::Buffer>> buffer =
        arrow::AllocateBuffer(bytes, decoding_pool());
    if (!buffer.ok()) throw std::bad_alloc();
    char* const data = (*buffer)->mutable_data_as<char>();
    buffers_.emplace(data, buffer.MoveValueUnsafe());
    return data;
  }
  void free(char* data) override { buffers_.erase(data); }

 private:
  std::unordered_map<char*, std::unique_ptr<arrow::Buffer>> buffers_;
};

class OrcInput final : public orc::InputStream {
 public:
  explicit OrcInput(const File& file)
      : name_(file.name), size_(file.size), file_(file.open_seekable()) {}

  uint64_t getLength() const override { return size_; }
  uint64_t getNaturalReadSize() const override { return kMiB; }
  const std::string& getName() const override { return name_; }

  void read(void* out, uint64_t bytes, uint64_t offset) override {
    const arrow::Result<int64_t> count =
        file_->ReadAt(static_cast<int64_t>(offset), static_cast<int64_t>(bytes), out);
    if (!count.ok()) throw orc::ParseError(count.status().message());
    if (std::cmp_not_equal(*count, bytes)) throw orc::ParseError("a stream lies past its end");
  }

 private:
  std::string name_;
  uint64_t size_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
};

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw orc::ParseError("its postscript is damaged");
}

// The most that the footer can decompress to. Protobuf holds it, so no pool counts it.
uint64_t footer_bound(OrcInput& input) {
  uint64_t end = input.getLength();
  const auto take_last = [&](uint64_t count) {
    if (count > end) throw orc::ParseError("its footer lies before its start");
    std::string bytes(count, '\0');
    input.read(bytes.data(), count, end -= count);
    return bytes;
  };

  const std::string postscript = take_last(static_cast<uint8_t>(take_last(1).front()));
  uint64_t length = 0;
  uint64_t block_bytes = 256 * kKiB;
  bool compressed = false;
  for (std::string_view rest = postscript; !rest.empty();) {
    const uint64_t tag = take_varint(rest);
    const uint64_t value = take_varint(rest);
    if (tag % 8 != 0) rest.remove_prefix(std::min(value, rest.size()));  // text, or a list
    if (tag == 1 << 3) length = value;
    if (tag == 2 << 3) compressed = value != 0;
    if (tag == 3 << 3) block_bytes = std::min<uint64_t>(value, kGiB);
  }
  if (!compressed || length > kMaxOrcFooterBytes) return length;

  // Each block follows three bytes that hold twice its length, and a flag.
  const std::string footer = take_last(length);
  uint64_t blocks = 0;
  for (size_t at = 0; at + 3 <= footer.size(); ++blocks) {
    uint32_t header = 0;
    std::memcpy(&header, &footer[at], 3);
    at += 3 + header / 2;
  }
  return blocks * block_bytes;
}

}  // namespace

struct OrcTrial::State {
  OrcPool pool;
  std::ostringstream warnings;  // which Arrow's reader would print
  std::unique_ptr<orc::Reader> file;
  std::unique_ptr<orc::RowReader> rows;
  std::unique_ptr<orc::ColumnVectorBatch> batch;
};

OrcTrial::OrcTrial(const File& file) : state_(std::make_unique<State>()) {
  auto input = std::make_unique<OrcInput>(file);
  if (footer_bound(*input) > kMaxOrcFooterBytes) {
    throw InputError(
        "{}: its footer, which holds each column's least and greatest value, is over the limit of "
        "{}. If it is not damaged, write it again without its longest values",
        file.name, format_bytes(kMaxOrcFooterBytes));
  }
  state_->file = orc::createReader(
      std::move(input),
      orc::ReaderOptions().setMemoryPool(state_->pool).setErrorStream(state_->warnings));
  if (!state_->warnings.view().empty()) throw orc::ParseError("its version is unknown");
}

OrcTrial::~OrcTrial() = default;

void OrcTrial::select(const std::vector<std::string>& columns) {
  const std::list<std::string> names(columns.begin(), columns.end());
  state_->rows = state_->file->createRowReader(orc::RowReaderOptions().include(names));
  state_->batch = state_->rows->createRowBatch(kChunkRows);
}

void OrcTrial::decode_next_batch() { state_->rows->next(*state_->batch); }

}  // namespace spate::input
