// Parquet. A row group is a run, decoded a chunk at a time, and only in the columns wanted.

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/formats/arrow_marks.h"
#include "spate/io/input/formats/arrow_records.h"
#include "spate/io/input/formats/format.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

[[noreturn]] void refuse_parquet(const File& file, std::string_view cause) {
  file.require_unchanged();  // the likelier cause
  throw InputError("{} is cut short, damaged or not Parquet ({}). Copy or write it again",
                   file.name, trim(cause));
}

// Parquet's library reports faults both by status and by exception.
template <class Work>
auto checked(const File& file, Work work) {
  try {
    auto result = work();
    throw_if_out_of_memory(result.status());
    if (!result.ok()) refuse_parquet(file, result.status().message());
    return result.MoveValueUnsafe();
  } catch (const parquet::ParquetException& error) {
    const auto* wrapped = dynamic_cast<const parquet::ParquetStatusException*>(&error);
    throw_if_out_of_memory(wrapped != nullptr ? wrapped->status() : arrow::Status::IOError(""));
    refuse_parquet(file, error.what());
  }
}

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

int64_t row_bytes(const Extent& group) {
  return std::clamp<int64_t>(group.bytes / group.rows, 1, kMaxRowBytes);
}

// Which of the file's columns are decoded.
struct Projection {
  std::vector<int> leaves;
  std::vector<int> places;  // for each of the file's columns, its place in a batch, or -1
};

class ParquetSource final : public Source {
 public:
  ParquetSource(File file, std::stop_token stop) : file_(std::move(file)), stop_(std::move(stop)) {
    file_.require_unchanged();
    const auto reader = open();
    metadata_ = reader->parquet_reader()->metadata();
    std::vector<std::string> names;
    for (const parquet::arrow::SchemaField& field : reader->manifest().schema_fields)
      names.push_back(field.field->name());
    header_ = arrow_header(file_.name, "parquet", names);

    int64_t left = metadata_->num_rows();
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const auto about = checked(file_, [&] { return arrow::Result(metadata_->RowGroup(group)); });
      const int64_t rows = about->num_rows();
      if (rows < 0 || rows > left) refuse_parquet(file_, "its counts of rows disagree");
      groups_.push_back(
          {rows, about->total_byte_size(), true, group, metadata_->num_rows() - left + 1});
      left -= rows;
    }
  }

  uint64_t layout() const override {
    const std::string footer = metadata_->SerializeToString();
    return XXH3_64bits(footer.data(), footer.size());
  }

  Survey survey(TaskPool& /*pool*/, SurveyRange /*range*/) override {
    Survey survey{.summary = {.checksum = layout()}};
    for (const Extent& group : groups_) {
      for (int64_t row = 0; row < group.rows; row += kChunkRows) {
        const int64_t rows = std::min(kChunkRows, group.rows - row);
        survey.extents.push_back(
            {rows, rows * row_bytes(group), row == 0, group.offset, group.first_line + row});
      }
    }
    return survey;
  }

  Chunks read_run(std::vector<Extent> run, Wanted wanted) override {
    return read_group(groups_[run.front().offset], std::move(wanted));
  }

  Chunks read_all(Wanted wanted) override {
    for (const Extent& group : groups_) {
      for (Chunk&& chunk : read_group(group, wanted)) co_yield std::move(chunk);
    }
  }

 private:
  // Only some columns are decoded, so a chunk has no checksum to match. Instead it is held back
  // until the file is seen to be unchanged, which on S3 is asked once for several.
  Chunks read_group(Extent group, Wanted wanted) {
    const auto reader = open();
    const auto projection = project(*reader, wanted);
    const auto batches = checked(file_, [&] {
      return reader->GetRecordBatchReader({static_cast<int>(group.offset)}, projection->leaves);
    });
    constexpr int64_t kMostHeld = 64;
    const int64_t held_bytes = file_.is_local() ? 0 : 2 * kMiB;
    std::vector<Chunk> held;
    for (int64_t row = 0; row < group.rows; row += kChunkRows) {
      throw_if_stopped(stop_);
      const auto batch = checked(file_, [&] { return batches->Next(); });
      if (!batch || batch->num_rows() != std::min(kChunkRows, group.rows - row)) {
        refuse_parquet(file_, "a row group has too few rows");
      }
      held.push_back(chunk_of(batch, projection, group, row));
      const bool more = row + kChunkRows < group.rows;
      if (more && std::ssize(held) < kMostHeld && std::ssize(held) * held[0].bytes < held_bytes)
        continue;
      file_.require_unchanged();
      for (Chunk& chunk : held) co_yield std::move(chunk);
      held.clear();
    }
  }

  Chunk chunk_of(const std::shared_ptr<arrow::RecordBatch>& batch,
                 const std::shared_ptr<const Projection>& projection, const Extent& group,
                 int64_t row) const {
    Chunk chunk{.rows = batch->num_rows(), .bytes = batch->num_rows() * row_bytes(group)};
    const int64_t first_row = group.first_line + row;
    chunk.file_share = static_cast<double>(first_row - 1 + chunk.rows) /
                       static_cast<double>(metadata_->num_rows());
    chunk.parse = [header = header_, projection, batch, first_row] {
      return std::make_unique<ArrowRecords>(header, arrow::RecordBatchVector{batch}, first_row,
                                            ArrowRecords::Places(projection, &projection->places));
    };
    chunk.row_hashes = [batch] { return row_hashes_of(*batch); };
    return chunk;
  }

  std::unique_ptr<parquet::arrow::FileReader> open() const {
    parquet::ReaderProperties pages(arrow::system_memory_pool());
    pages.enable_buffered_stream();  // or it would read a column of a row group whole
    pages.set_buffer_size(256 * kKiB);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(false);
    batches.set_batch_size(kChunkRows);
    return checked(file_, [&] {
      return parquet::arrow::FileReader::Make(
          arrow::system_memory_pool(),
          parquet::ParquetFileReader::Open(file_.open_seekable(), pages, metadata_), batches);
    });
  }

  static std::shared_ptr<const Projection> project(const parquet::arrow::FileReader& reader,
                                                   const Wanted& wanted) {
    Projection projection;
    int place = 0;
    for (const parquet::arrow::SchemaField& field : reader.manifest().schema_fields) {
      const size_t before = projection.leaves.size();
      if (wanted(field.field->name())) add_leaves(field, projection.leaves);
      projection.places.push_back(projection.leaves.size() > before ? place++ : -1);
    }
    return std::make_shared<const Projection>(std::move(projection));
  }

  File file_;
  std::stop_token stop_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::shared_ptr<const Header> header_;
  std::vector<Extent> groups_;
};

// The magic number is followed by a page or the footer, never by a letter.
bool recognises_parquet(const Probe& probe) {
  return probe.head.starts_with("PAR1") && (probe.head.size() == 4 || probe.head[4] < ' ');
}

std::unique_ptr<Source> open_parquet(Probe& probe) {
  if (!probe.cutter.seekable()) {
    throw InputError(
        "{}: Parquet cannot be read from a pipe or inside gzip or zstd, as its index is at its "
        "end. Give it as a plain file",
        probe.file.name);
  }
  return std::make_unique<ParquetSource>(probe.file, probe.reading.stop);
}

}  // namespace

extern const Format kParquet = {"parquet", recognises_parquet, open_parquet};

}  // namespace spate::input
