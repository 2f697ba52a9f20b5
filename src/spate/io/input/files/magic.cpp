#include "spate/io/input/files/magic.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "spate/base/error.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

using namespace std::string_view_literals;

struct UnsupportedFormat {
  std::string_view name;
  std::string_view advice;
  std::string_view magic;      // each has a byte that text does not
  std::string_view extension;  // needed as well, where the magic says too little
  size_t offset = 0;
};

constexpr std::string_view kDecompress = "Decompress it, or compress it with gzip or zstd instead";
constexpr std::string_view kUseHadoop = "Decompress it with hadoop fs -text, or write it with gzip";
constexpr std::string_view kExtract = "Extract its files, and give those";
constexpr std::string_view kConvert = "Save its rows as CSV or Parquet";

// The first that fits names the file.
constexpr auto kUnsupportedFormats = std::to_array<UnsupportedFormat>({
    {"compressed with xz", kDecompress, "\xFD\x37zXZ\0"sv},
    {"compressed with LZO", kDecompress, "\x89LZO\0"sv},
    {"compressed with compress (.Z)", kDecompress, "\x1F\x9D"},
    {"compressed with framed Snappy", kDecompress, "\xFF\x06\0\0sNaPpY"sv},
    {"compressed with Hadoop's Snappy", kUseHadoop, "\0"sv, ".snappy"},
    {"compressed with Hadoop's LZ4", kUseHadoop, "\0"sv, ".lz4"},
    {"compressed with Hadoop's LZO", kUseHadoop, "\0"sv, ".lzo"},
    {"an Excel workbook", kConvert, "PK\x03\x04", ".xls"},
    {"an Excel workbook (.xls)", kConvert, "\xD0\xCF\x11\xE0"},
    {"a NumPy archive", kConvert, "PK\x03\x04", ".npz"},
    {"a zip archive", "Extract its files or, if it is a workbook, save it as CSV", "PK\x03\x04"},
    {"a 7z archive", kExtract, "7z\xBC\xAF\x27\x1C"},
    {"a rar archive", kExtract, "Rar!\x1A\x07"},
    {.name = "a tar archive", .advice = kExtract, .magic = "ustar\0"sv, .offset = 257},
    {.name = "a tar archive", .advice = kExtract, .magic = "ustar  \0"sv, .offset = 257},
    {"Avro", kConvert, "Obj\x01"},
    {"a Hadoop SequenceFile", kConvert, "SEQ\x06"},
    {"an SQLite database", kConvert, "SQLite format 3\0"sv},
    {"HDF5", kConvert, "\x89HDF\r\n\x1A\n"},
    {"a NumPy array", kConvert, "\x93NUMPY?\0"sv},
    {"a Python pickle", kConvert, "\x80\x02"},
    {"a Python pickle", kConvert, "\x80\x03"},
    {"a Python pickle", kConvert, "\x80\x04"},
    {"a Python pickle", kConvert, "\x80\x05"},
    {"TFRecord", kConvert, "????\0\0\0\0"sv, ".tfrec"},  // a record's length, in 64 bits
});

}  // namespace

std::string peek(ByteReader& read) {
  constexpr size_t kBytes = 512;  // a tar header
  std::string start(kBytes, '\0');
  size_t filled = 0;
  for (size_t count = 1; count > 0 && filled < kBytes; filled += count)
    count = read(std::span(start).subspan(filled));
  start.resize(filled);

  read = [rest = std::move(read), unread = start](std::span<char> out) mutable {
    if (unread.empty()) return rest(out);
    const size_t count = unread.copy(out.data(), out.size());
    unread.erase(0, count);
    return count;
  };
  return start;
}

bool has_magic(std::string_view start, std::string_view magic) {
  return std::ranges::equal(start.substr(0, magic.size()), magic,
                            [](char byte, char wanted) { return wanted == '?' || byte == wanted; });
}

bool is_columnar(std::string_view start) {
  const auto is_control = [](unsigned char byte) { return byte < '\t'; };
  return start.starts_with("PAR1") || start.starts_with("ARROW1") ||
         start.starts_with("\xFF\xFF\xFF\xFF") ||
         (start.starts_with("ORC") && std::ranges::any_of(start, is_control));
}

void refuse_unsupported_format(std::string_view start, const File& file) {
  const std::string file_name = fold(std::filesystem::path(file.path).filename().string());
  for (const auto& [name, advice, magic, extension, offset] : kUnsupportedFormats) {
    if (offset < start.size() && has_magic(start.substr(offset), magic) &&
        file_name.contains(extension)) {
      throw InputError("{} is {}, which Spate does not read. {}", file.name, name, advice);
    }
  }
}

}  // namespace spate::input
