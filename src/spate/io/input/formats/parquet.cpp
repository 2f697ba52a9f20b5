// Parquet, whose groups are its row groups.

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include "spate/io/input/arrow/columnar.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/limits.h"

namespace spate::input {

extern const Format kParquet;

namespace {

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

class ParquetDecoder final : public Decoder {
 public:
  ParquetDecoder(File file, bool literal) : file_(std::move(file)), literal_(literal) {}

  arrow::Result<Index> open() override {
    ARROW_ASSIGN_OR_RAISE(const auto reader, open_reader());
    metadata_ = reader->parquet_reader()->metadata();
    Index index = {.footer = metadata_->SerializeToString()};
    ARROW_RETURN_NOT_OK(reader->GetSchema(&index.schema));
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const auto about = metadata_->RowGroup(group);
      index.groups.emplace_back(GroupSize{about->num_rows(), about->total_byte_size()});
    }
    return index;
  }

  Batches read(int group, const std::vector<int>& fields) override {
    struct Open {
      std::unique_ptr<parquet::arrow::FileReader> file;
      std::unique_ptr<arrow::RecordBatchReader> batches;  // which refer to it
    };
    const auto open = std::make_shared<Open>();
    // From afar a group's columns are best fetched side by side, unless they are too large to hold.
    constexpr int64_t kLargestFetched = 256 * kMiB;
    const bool fetch =
        !file_.is_local() && metadata_->RowGroup(group)->total_byte_size() <= kLargestFetched;
    ARROW_ASSIGN_OR_RAISE(open->file, open_reader(fetch));
    std::vector<int> leaves;
    for (const int field : fields) add_leaves(open->file->manifest().schema_fields[field], leaves);
    ARROW_ASSIGN_OR_RAISE(open->batches, open->file->GetRecordBatchReader({group}, leaves));
    return std::shared_ptr<arrow::RecordBatchReader>(open, open->batches.get());
  }

 private:
  arrow::Result<std::unique_ptr<parquet::arrow::FileReader>> open_reader(
      bool pre_buffer = false) const {
    parquet::ReaderProperties pages(decoding_pool());
    pages.enable_buffered_stream();  // or it would read a column of a row group whole
    pages.set_buffer_size(256 * kKiB);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(pre_buffer);
    batches.set_batch_size(kChunkRows);
    // In nanoseconds the year 9999, which warehouses write for "no end", would wrap round.
    if (!literal_) batches.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    return parquet::arrow::FileReader::Make(
        decoding_pool(), parquet::ParquetFileReader::Open(file_.open_seekable(), pages, metadata_),
        batches);
  }

  File file_;
  bool literal_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

// The magic number is followed by a page or the footer, never by a letter.
bool recognises_parquet(const Preview& preview) {
  return preview.head.starts_with("PAR1") && (preview.head.size() == 4 || preview.head[4] < ' ') &&
         preview.head.contains('\0');
}

std::unique_ptr<Source> open_parquet(Preview& preview) {
  require_seekable(preview, kParquet);
  return open_columnar(
      preview, kParquet,
      std::make_unique<ParquetDecoder>(preview.file, preview.reading.trained.is_literal()));
}

}  // namespace

const Format kParquet = {"parquet", recognises_parquet, open_parquet, "Parquet"};

}  // namespace spate::input
