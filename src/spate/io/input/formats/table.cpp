#include "spate/io/input/formats/table.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/formats/arrow_cells.h"
#include "spate/io/input/formats/arrow_marks.h"
#include "spate/io/input/formats/arrow_records.h"
#include "spate/io/input/input_table.h"
#include "spate/io/input/limits.h"

namespace spate {

class InputTable {
 public:
  std::shared_ptr<arrow::Schema> schema;
  std::vector<arrow::RecordBatchVector> chunks;  // each in one or more slices of the batches
  int64_t rows = 0;

  void add(const arrow::RecordBatch& batch) {
    for (int64_t first = 0; first < batch.num_rows();) {
      const int64_t filled = rows % input::kChunkRows;
      if (filled == 0) chunks.emplace_back();
      const int64_t count = std::min(input::kChunkRows - filled, batch.num_rows() - first);
      chunks.back().push_back(batch.Slice(first, count));
      first += count;
      rows += count;
    }
  }
};

std::shared_ptr<const InputTable> gather_table(ArrowArrayStream& stream, const std::string& name,
                                               const std::stop_token& stop) {
  const auto value_of = [&](auto result) {
    throw_if_stopped(stop);
    throw_if_out_of_memory(result.status());
    if (!result.ok()) throw InputError("cannot read {}: {}", name, result.status().message());
    return result.MoveValueUnsafe();
  };
  const auto batches = value_of(arrow::ImportRecordBatchReader(&stream));
  const auto table = std::make_shared<InputTable>(batches->schema());
  while (const auto batch = value_of(batches->Next())) table->add(*batch);
  return table;
}

namespace input {
namespace {

class TableSource final : public Source {
 public:
  TableSource(const File& file, std::stop_token stop)
      : table_(file.table),
        header_(arrow_header(file.name, "table", table_->schema->field_names())),
        stop_(std::move(stop)) {}

  uint64_t layout() const override { return 0; }

  // The size of a chunk decides how many are sampled, so it has to be the size of its text. Hashing
  // that text too makes the checksum the same for the same values in any layout.
  Survey survey(TaskPool& pool, SurveyRange /*range*/) override {
    Survey survey{.extents = std::vector<Extent>(table_->chunks.size())};
    std::vector<uint64_t> hashes(table_->chunks.size());
    pool.parallel_for(std::ssize(hashes), [&](int64_t index) {
      throw_if_stopped(stop_);
      const std::string text = text_of(table_->chunks[index]);
      survey.extents[index] = {rows_in(index), std::ssize(text), true, index, first_row(index)};
      hashes[index] = XXH3_64bits(text.data(), text.size());
    });
    for (const std::string& name : header_->names())
      hashes.push_back(XXH3_64bits(name.data(), name.size()));
    for (const uint64_t hash : hashes)
      survey.summary.checksum = hash_of(survey.summary.checksum, hash);
    return survey;
  }

  Chunks read_run(std::vector<Extent> run, Wanted /*wanted*/) override {
    co_yield chunk(run.front().offset);
  }

  Chunks read_all(Wanted /*wanted*/) override {
    for (int64_t index = 0; index < std::ssize(table_->chunks); ++index) co_yield chunk(index);
  }

 private:
  static int64_t first_row(int64_t index) { return index * kChunkRows + 1; }
  int64_t rows_in(int64_t index) const {
    return std::min(kChunkRows, table_->rows - index * kChunkRows);
  }

  Chunk chunk(int64_t index) const {
    Chunk chunk{.rows = rows_in(index)};
    chunk.file_share = static_cast<double>(index + 1) / static_cast<double>(table_->chunks.size());
    chunk.parse = [table = table_, header = header_, index] {
      return std::make_unique<ArrowRecords>(header, table->chunks[index], first_row(index));
    };
    chunk.row_hashes = [table = table_, index] {
      std::vector<uint64_t> hashes;
      for (const auto& piece : table->chunks[index])
        std::ranges::copy(row_hashes_of(*piece), std::back_inserter(hashes));
      return hashes;
    };
    return chunk;
  }

  // A column at a time, with a byte after each value. What cannot be read is left for a reader to
  // refuse, if it wants that column.
  std::string text_of(const arrow::RecordBatchVector& pieces) const {
    std::string text;
    Cells cells;
    for (int column = 0; column < table_->schema->num_fields(); ++column) {
      if (header_->hint(column) == Hint::kUnnamed) continue;
      if (!read_arrow_cells(arrow_column(pieces, column), cells).empty()) continue;
      for (int64_t row = 0; row < cells.rows(); ++row) {
        for (const std::string_view& value : cells.of(row)) {
          text += value;
          if (!cells.weights.empty()) text += fmt::format("={}", cells.weight_of(value));
          if (cells.is_list()) text += ' ';
        }
        text += '\n';
      }
    }
    return text;
  }

  std::shared_ptr<const InputTable> table_;
  std::shared_ptr<const Header> header_;
  std::stop_token stop_;
};

}  // namespace

int64_t rows_of(const InputTable& table) { return table.rows; }

std::unique_ptr<Source> open_table(const File& file, const Reading& reading) {
  return std::make_unique<TableSource>(file, reading.stop);
}

}  // namespace input
}  // namespace spate
