#include "spate/io/input/files/compression.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <array>

#include "spate/base/error.h"
#include "spate/base/units.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/files/magic.h"
#include "spate/io/input/files/readable.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

struct Codec {
  arrow::Compression::type type;
  std::string_view extension;
  std::string_view magic;  // if empty, the extension alone tells
};

constexpr auto kCodecs = std::to_array<Codec>({
    {arrow::Compression::GZIP, ".gz", "\x1F\x8B"},
    {arrow::Compression::ZSTD, ".zst", "\x28\xB5\x2F\xFD"},
    {arrow::Compression::ZSTD, ".zst", "?\x2A\x4D\x18"},  // a skippable frame, as pzstd writes
    {arrow::Compression::LZ4_FRAME, ".lz4", "\x04\x22\x4D\x18"},
    // Text may start with BZh, so these go on to the magic of the first block, or of the end.
    {arrow::Compression::BZ2, ".bz2", "BZh?1AY&SY"},
    {arrow::Compression::BZ2, ".bz2", "BZh?\x17\x72\x45\x38\x50\x90"},
    // Hadoop's name for zlib, whose header may be text. Arrow's gzip reads both.
    {arrow::Compression::GZIP, ".deflate", ""},
    {arrow::Compression::BROTLI, ".br", ""},
});

std::string last_extension(const std::filesystem::path& path) {
  return fold(path.extension().string());
}

// Reads one compressed stream after another, as cat and parallel compressors join them. Arrow's
// CompressedInputStream would too, but it takes padding for damage.
class Decompressor {
 public:
  Decompressor(ByteReader source, arrow::Compression::type type, std::string file_name)
      : source_(std::move(source)),
        file_name_(std::move(file_name)),
        codec_(readable(arrow::util::Codec::Create(type), file_name_)),
        stream_(readable(codec_->MakeDecompressor(), file_name_)) {}

  size_t operator()(std::span<char> out) {
    while (within_stream_ || start_stream()) {
      refill();
      const auto step = stream_->Decompress(
          std::ssize(pending_), reinterpret_cast<const uint8_t*>(pending_.data()), std::ssize(out),
          reinterpret_cast<uint8_t*>(out.data()));
      check(step.status());
      pending_.remove_prefix(step->bytes_read);
      within_stream_ = !stream_->IsFinished();
      if (step->bytes_written > 0) return step->bytes_written;
      if (step->bytes_read == 0 && within_stream_) refuse("the stream has no end");
    }
    return 0;
  }

 private:
  // False at the end of the file.
  bool refill() {
    if (pending_.empty()) pending_ = {buffer_.data(), source_(buffer_)};
    return !pending_.empty();
  }

  bool start_stream() {
    // Tapes and block devices pad a file with zeros, which gzip itself passes over.
    const bool may_be_padded = codec_->compression_type() == arrow::Compression::GZIP;
    while (may_be_padded && refill() && pending_.front() == '\0') pending_.remove_prefix(1);
    if (!refill()) return false;
    check(stream_->Reset());
    return true;
  }

  void check(const arrow::Status& status) const {
    throw_if_out_of_memory(status);
    if (!status.ok()) refuse(status.message());
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError("{} is cut short or damaged ({}: {}). Copy or write it again", file_name_,
                     codec_->name(), cause);
  }

  ByteReader source_;
  std::string file_name_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> stream_;
  std::vector<char> buffer_ = std::vector<char>(64 * kKiB);
  std::string_view pending_;  // in the buffer
  bool within_stream_ = false;
};

}  // namespace

bool decompress_if_compressed(ByteReader& read, const File& file) {
  const std::string start = peek(read);
  // In a name such as a.parquet.br, the codec is that of the pages within.
  if (is_columnar(start)) return false;
  const std::string extension = last_extension(file.path);
  const auto* codec = std::ranges::find_if(kCodecs, [&](const Codec& one) {
    return one.magic.empty() ? one.extension == extension : has_magic(start, one.magic);
  });
  if (codec == kCodecs.end()) return false;
  read = Decompressor(std::move(read), codec->type, file.name);
  return true;
}

bool has_codec_extension(const std::filesystem::path& path) {
  return std::ranges::contains(kCodecs, last_extension(path), &Codec::extension);
}

}  // namespace spate::input
