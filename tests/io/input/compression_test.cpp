// The bytes of a file: its codec, its encoding, and the formats that are refused by name.

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>

#include <array>

#include "spate/base/random.h"
#include "spate/io/input/files/listing.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

using namespace std::string_literals;

// The name is a file's usual extension.
std::string stream_of(std::string_view text, const std::string& extension) {
  using arrow::util::Codec;
  const std::map<std::string, arrow::Compression::type> types = {
      {"gz", arrow::Compression::GZIP},       {"deflate", arrow::Compression::GZIP},
      {"zst", arrow::Compression::ZSTD},      {"bz2", arrow::Compression::BZ2},
      {"lz4", arrow::Compression::LZ4_FRAME}, {"br", arrow::Compression::BROTLI}};
  arrow::util::GZipCodecOptions zlib;
  zlib.gzip_format = arrow::util::GZipFormat::ZLIB;
  const auto codec = extension == "deflate" ? *Codec::Create(types.at(extension), zlib)
                                            : *Codec::Create(types.at(extension), 1);
  const auto sink = *arrow::io::BufferOutputStream::Create();
  const auto stream = *arrow::io::CompressedOutputStream::Make(codec.get(), sink);
  EXPECT_TRUE(stream->Write(text).ok() && stream->Close().ok());
  return (*sink->Finish())->ToString();
}

std::string log_text(int64_t rows) {
  return table("label,user", rows,
               [](int64_t i) { return fmt::format("{},u{}", i % 2, hash_of(0, i)); });
}

class FileBytes : public Files {
 protected:
  std::string unpack(const std::string& name, std::string_view contents,
                     const std::string& encoding = "") {
    input::ByteStream stream = input::list_files({write(name, contents)}).at(0).open(encoding, {});
    std::string text;
    std::array<char, 1000> buffer{};
    while (const size_t count = stream.read(buffer)) text.append(buffer.data(), count);
    return text;
  }

  std::string refusal_to_unpack(const std::string& name, std::string_view contents,
                                const std::string& encoding = "") {
    return refusal_of([&] { unpack(name, contents, encoding); });
  }
};

class EachCodec : public FileBytes, public testing::WithParamInterface<std::string> {
 protected:
  std::string pack(std::string_view text) const { return stream_of(text, GetParam()); }

  const std::string name = "log.csv." + GetParam();
};

INSTANTIATE_TEST_SUITE_P(, EachCodec, testing::Values("gz", "zst", "bz2", "lz4", "br", "deflate"),
                         [](const auto& codec) { return codec.param; });

TEST_P(EachCodec, GivesTheRowsOfThePlainFile) {
  const std::string text = log_text(20'000);
  Dataset data = open(write(name, pack(text)));
  const Schema schema = data.infer_schema();
  EXPECT_TRUE(rows_of(*data.labelled_rows(schema, 100)) == read(text, schema));
}

TEST_P(EachCodec, ReadsStreamsThatWereJoined) {
  const std::string text = log_text(300);
  EXPECT_EQ(unpack(name, pack("") + pack(text) + pack("") + pack("1,last\n")), text + "1,last\n");
}

TEST_P(EachCodec, RefusesAStreamThatIsCutAnywhere) {
  const std::string whole = pack(log_text(10));
  for (size_t size = 10; size < whole.size(); ++size)
    EXPECT_THAT(refusal_to_unpack(name, whole.substr(0, size)), says(name, "cut short")) << size;
}

TEST_P(EachCodec, SurvivesDamage) {
  const std::string sound = pack(log_text(100));
  Random random(0);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = sound;
    bytes.replace(random.below(bytes.size()), random.below(3), 1 + random.below(3),
                  static_cast<char>(random.next()));
    refused += refusal_to_unpack(name, bytes).empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

TEST_F(FileBytes, MostCodecsNeedNoExtension) {
  for (const char* codec : {"gz", "zst", "bz2", "lz4"})
    EXPECT_EQ(unpack("part-0", stream_of("a,b\n", codec)), "a,b\n") << codec;
}

TEST_F(FileBytes, ZstdMayStartWithASkippableFrame) {
  const std::string frame = "\x50\x2A\x4D\x18\x04\0\0\0size"s + stream_of("a,b\n", "zst");
  EXPECT_EQ(unpack("log", frame + frame), "a,b\na,b\n");
}

TEST_F(FileBytes, GzipMayBePaddedWithZerosAlone) {
  const std::string padded = stream_of("a,b\n", "gz") + std::string(100'000, '\0');
  EXPECT_EQ(unpack("log", padded + padded), "a,b\na,b\n");
  EXPECT_THAT(refusal_to_unpack("log", padded + "c,d\n"), says("damaged"));
}

TEST_F(FileBytes, ParquetMayBeNamedAfterTheCodecOfItsPages) {
  const std::string parquet = parquet_of({{"label", arrow::int32(), "[1, 0]"}}, 2);
  for (const char* name : {"a.parquet.br", "a.parquet.snappy", "a.parquet.lz4"})
    EXPECT_EQ(unpack(name, parquet), parquet);
}

TEST_F(FileBytes, TextMayStartLikeAMagicNumber) {
  for (const std::string& header :
       {"BZh9"s, "BZh91AY"s, "PK"s, "Rar!"s, "7z"s, "Obj"s, "SEQ"s, "x^"s, "P*M"s,
        "SQLite format 3"s, std::string(256, 'a') + "mustard"}) {
    EXPECT_EQ(unpack("log.snappy", header + ",label\n"), header + ",label\n");
  }
}

TEST_F(FileBytes, OtherFormatsAreRefusedByName) {
  const std::string tar = std::string(257, 'a') + "ustar\0"s;
  const std::vector<std::array<std::string, 3>> files = {
      {"a", "\xFD\x37zXZ\0\0"s, "with xz"},
      {"a", "PK\3\4", "a zip archive"},
      {"a.XLSX", "PK\3\4", "Excel"},
      {"a", tar, "a tar archive"},
      {"a", stream_of(tar, "gz"), "a tar archive"},
      {"a.snappy", "\0\0\1\0"s, "Hadoop's Snappy"},
      {"a.lz4", "\0\0\1\0"s, "Hadoop's LZ4"},
      {"a", "Obj\1\4", "Avro"},
      {"a", "\x80\4\x95", "pickle"},
      {"a.tfrecord-0-of-8.gz", stream_of("\x40\1\0\0\0\0\0\0"s, "gz"), "TFRecord"}};
  for (const auto& [name, contents, format] : files) {
    for (const char* encoding : {"", "windows-1252"})
      EXPECT_THAT(refusal_to_unpack(name, contents, encoding), says(format, "does not read"));
  }
}

TEST_F(FileBytes, AnEncodingThatHoldsALetterBackGivesItAtTheEnd) {
  EXPECT_EQ(unpack("log", "1,Hue", "cp1258"), "1,Hue");
  EXPECT_EQ(unpack("log", "1,\xE0", "cp1255"), "1,\u05D0");
}

TEST_F(FileBytes, ALastCharacterThatIsCutShortIsRefused) {
  EXPECT_THAT(refusal_to_unpack("log", "a\0\n\0b"s, "utf-16le"), says("line 2", "cut short"));
}

}  // namespace
}  // namespace spate
