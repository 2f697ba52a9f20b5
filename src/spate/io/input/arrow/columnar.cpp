#include "spate/io/input/arrow/columnar.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/exception.h>
#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/arrow/records.h"
#include "spate/io/input/limits.h"

namespace spate::input {
namespace {

// Libraries report faults both by status and by exception.
template <class Work>
auto status_of(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const parquet::ParquetStatusException& error) {
    return error.status();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc& error) {
    return arrow::Status::OutOfMemory(error.what());
  } catch (const std::exception& error) {
    return arrow::Status::IOError(error.what());
  }
}

class ColumnarSource final : public Source {
 public:
  ColumnarSource(const Preview& preview, const Format& format, std::unique_ptr<Decoder> decoder)
      : file_(preview.file),
        title_(format.binary_title),
        stop_(preview.reading.stop),
        decoder_(std::move(decoder)) {
    require_unchanged();
    const Decoder::Index index = decode([&] { return decoder_->open(); });
    layout_ = std::make_shared<ArrowLayout>(file_, format.name, *index.schema, preview.reading);
    checksum_ = XXH3_64bits(index.footer.data(), index.footer.size());
    groups_ = index.groups;
    for (const auto& size : groups_) count_rows(size ? size->rows : 0, stated_rows_);
  }

  uint64_t layout() const override { return checksum_; }

  Survey survey(TaskPool& /*pool*/, SurveyRange /*range*/) override {
    Survey survey{.summary = {.checksum = checksum_}};
    int64_t passed = 0;
    for (int group = 0; group < std::ssize(groups_); ++group) {
      const auto [rows, bytes] = groups_[group] ? *groups_[group] : measure(group);
      const int64_t first_row = passed + 1;
      count_rows(rows, passed);
      for (int64_t row = 0; row < rows; row += kChunkRows) {
        const int64_t count = std::min(kChunkRows, rows - row);
        const int64_t row_bytes = std::clamp<int64_t>(bytes / rows, 1, kMaxRowBytes);
        survey.extents.push_back({count, count * row_bytes, row == 0, group, first_row + row});
      }
    }
    return survey;
  }

  Chunks read_run(std::vector<Extent> run, ColumnFilter wanted) override {
    return read_group(static_cast<int>(run.front().offset), run.front().first_line,
                      fields_of(wanted));
  }

  Chunks read_all(ColumnFilter wanted) override {
    const ArrowRecords::Fields fields = fields_of(wanted);
    int64_t rows = 0;
    for (int group = 0; group < std::ssize(groups_); ++group) {
      for (Chunk&& chunk : read_group(group, rows + 1, fields)) {
        rows += chunk.rows;
        chunk.file_share = stated_rows_ > 0
                               ? static_cast<double>(rows) / static_cast<double>(stated_rows_)
                               : group / static_cast<double>(groups_.size());
        co_yield std::move(chunk);
      }
    }
  }

 private:
  template <class Work>
  std::invoke_result_t<Work>::ValueType decode(Work work) const {
    const DecodingBudget budget(file_.size);
    auto result = status_of(work);
    if (result.ok()) return result.MoveValueUnsafe();
    if (budget.exceeded()) throw_over_decoding_limit(file_.name, budget.limit());
    throw_if_out_of_memory(result.status());
    refuse(result.status().message());
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    require_unchanged();  // the likelier cause
    throw InputError("{} is cut short, damaged or not {} ({}). Copy or write it again", file_.name,
                     title_, trim(cause));
  }

  void require_unchanged() const {
    if (!file_.is_pipe()) file_.require_unchanged();
  }

  void count_rows(int64_t rows, int64_t& total) const {
    const int64_t most = file_.is_pipe() ? INT64_MAX : kMaxRowsPerByte * file_.size;
    if (rows < 0 || rows > most - total) refuse("it has far too few bytes for its count of rows");
    total += rows;
  }

  // To some decoders no field means all, so there is always one.
  ArrowRecords::Fields fields_of(const ColumnFilter& wanted) const {
    std::vector<int> fields;
    for (const ArrowColumn& column : layout_->columns) {
      if (wanted(column.name) && (fields.empty() || fields.back() != column.field))
        fields.push_back(column.field);
    }
    if (fields.empty() && !layout_->columns.empty()) fields = {0};
    return std::make_shared<const std::vector<int>>(std::move(fields));
  }

  Decoder::GroupSize measure(int group) const {
    Decoder::GroupSize size;
    for (const Chunk& chunk : read_group(group, 1, fields_of([](const auto&) { return true; }))) {
      size = {size.rows + chunk.rows, size.bytes + chunk.bytes};
    }
    return size;
  }

  Chunks decode_group(int group, int64_t first_row, ArrowRecords::Fields fields) const {
    const auto batches = decode([&] { return decoder_->read(group, *fields); });
    ChunkCutter cutter;
    int64_t rows = 0;
    int64_t passed = 0;  // of those
    int64_t bytes = 0;   // of the others, which share them evenly
    const auto chunk_of = [&](const arrow::RecordBatchVector& pieces) {
      Chunk chunk = arrow_chunk(layout_, pieces, first_row + passed, fields);
      chunk.bytes = (bytes / (rows - passed) + 1) * chunk.rows;
      bytes -= std::min(bytes, chunk.bytes);
      passed += chunk.rows;
      return chunk;
    };
    while (const auto batch = decode([&] { return batches->Next(); })) {
      count_rows(batch->num_rows(), rows);
      if (batch->num_columns() != std::ssize(*fields)) refuse("a column is missing");
      if (groups_[group] && rows > groups_[group]->rows) break;
      bytes += arrow::util::TotalBufferSize(*batch);
      for (const auto& pieces : cutter.add(*batch)) co_yield chunk_of(pieces);
    }
    if (groups_[group] && rows != groups_[group]->rows) refuse("its counts of rows disagree");
    for (const auto& pieces : cutter.finish()) co_yield chunk_of(pieces);
  }

  // Only some columns are decoded, so a chunk has no checksum to match. Instead it is held back
  // until the file is seen to be unchanged, which on S3 is asked once for several.
  Chunks read_group(int group, int64_t first_row, ArrowRecords::Fields fields) const {
    constexpr size_t kMostHeld = 64;
    const int64_t most_bytes = file_.is_local() || file_.is_pipe() ? 0 : 2 * kMiB;
    std::vector<Chunk> held;
    int64_t held_bytes = 0;
    for (Chunk&& chunk : decode_group(group, first_row, fields)) {
      throw_if_stopped(stop_);
      held_bytes += held.emplace_back(std::move(chunk)).bytes;
      if (held.size() < kMostHeld && held_bytes < most_bytes) continue;
      require_unchanged();
      for (Chunk& one : std::exchange(held, {})) co_yield std::move(one);
      held_bytes = 0;
    }
    if (!held.empty()) require_unchanged();
    for (Chunk& chunk : held) co_yield std::move(chunk);
  }

  File file_;
  std::string_view title_;
  std::stop_token stop_;
  std::unique_ptr<Decoder> decoder_;
  std::shared_ptr<const ArrowLayout> layout_;
  uint64_t checksum_ = 0;
  std::vector<std::optional<Decoder::GroupSize>> groups_;
  int64_t stated_rows_ = 0;
};

}  // namespace

BatchResult validated(BatchResult batch) {
  if (batch.ok() && *batch != nullptr) ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
  return batch;
}

void require_seekable(const Preview& preview, const Format& format) {
  if (preview.cutter.seekable()) return;
  throw InputError(
      "{}: {} cannot be read from a pipe or compressed as a whole, as its index is at its end. "
      "Give it as a plain file",
      preview.file.name, format.binary_title);
}

std::unique_ptr<Source> open_columnar(const Preview& preview, const Format& format,
                                      std::unique_ptr<Decoder> decoder) {
  return std::make_unique<ColumnarSource>(preview, format, std::move(decoder));
}

}  // namespace spate::input
