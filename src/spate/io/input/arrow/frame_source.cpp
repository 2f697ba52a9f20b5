#include "spate/io/input/arrow/frame_source.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <xxhash.h>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/input/arrow/records.h"
#include "spate/io/input/frame.h"
#include "spate/io/input/limits.h"

namespace spate {

class Frame {
 public:
  std::shared_ptr<arrow::Schema> schema;
  std::vector<arrow::RecordBatchVector> chunks;  // each in one or more slices of the batches
  int64_t rows = 0;
};

std::shared_ptr<const Frame> gather_frame(ArrowArrayStream& stream, const std::string& name,
                                          const std::stop_token& stop) {
  const auto value_of = [&](auto result) {
    throw_if_stopped(stop);
    throw_if_out_of_memory(result.status());
    if (!result.ok()) throw InputError("cannot read {}: {}", name, result.status().message());
    return result.MoveValueUnsafe();
  };
  const auto batches = value_of(arrow::ImportRecordBatchReader(&stream));
  const auto frame = std::make_shared<Frame>(batches->schema());
  input::ChunkCutter cutter;
  while (const auto batch = value_of(batches->Next())) {
    std::ranges::move(cutter.add(*batch), std::back_inserter(frame->chunks));
    frame->rows += batch->num_rows();
  }
  std::ranges::move(cutter.finish(), std::back_inserter(frame->chunks));
  return frame;
}

namespace input {
namespace {

class FrameSource final : public Source {
 public:
  FrameSource(const File& file, const Reading& reading)
      : frame_(file.frame),
        layout_(std::make_shared<ArrowLayout>(file, "table", *frame_->schema, reading)),
        stop_(reading.stop) {}

  uint64_t layout() const override { return 0; }

  // The size of a chunk decides how many are sampled, so it has to be the size of its text. Hashing
  // that text too makes the checksum the same for the same values in any layout.
  Survey survey(TaskPool& pool, SurveyRange /*range*/) override {
    Survey survey{.extents = std::vector<Extent>(frame_->chunks.size())};
    std::vector<uint64_t> hashes(frame_->chunks.size());
    pool.parallel_for(std::ssize(hashes), [&](int64_t index) {
      throw_if_stopped(stop_);
      const std::string text = text_of({layout_, frame_->chunks[index], first_row(index)});
      survey.extents[index] = {rows_in(index), std::ssize(text), true, index, first_row(index)};
      hashes[index] = XXH3_64bits(text.data(), text.size());
    });
    for (const std::string& name : frame_->schema->field_names())
      hashes.push_back(XXH3_64bits(name.data(), name.size()));
    for (const uint64_t hash : hashes)
      survey.summary.checksum = hash_of(survey.summary.checksum, hash);
    return survey;
  }

  Chunks read_run(std::vector<Extent> run, ColumnFilter /*wanted*/) override {
    co_yield chunk(run.front().offset);
  }

  Chunks read_all(ColumnFilter /*wanted*/) override {
    for (int64_t index = 0; index < std::ssize(frame_->chunks); ++index) co_yield chunk(index);
  }

 private:
  static int64_t first_row(int64_t index) { return index * kChunkRows + 1; }
  int64_t rows_in(int64_t index) const {
    return std::min(kChunkRows, frame_->rows - index * kChunkRows);
  }

  Chunk chunk(int64_t index) const {
    Chunk chunk = arrow_chunk(layout_, frame_->chunks[index], first_row(index));
    chunk.file_share = static_cast<double>(index + 1) / static_cast<double>(frame_->chunks.size());
    return chunk;
  }

  // A column at a time, with a byte after each value. Checkpoints of format 1 hold the checksum, so
  // this keeps to the columns and the spellings that it had.
  std::string text_of(const ArrowRecords& records) const {
    std::string text;
    Cells cells;
    for (const auto& [place, column] : std::views::enumerate(layout_->columns)) {
      const bool is_struct =
          frame_->schema->field(column.field)->type()->id() == arrow::Type::STRUCT;
      if (is_struct || !column.path.empty() || !column.unreadable.empty() ||
          column.hint == Hint::kRowName)
        continue;
      records.read_as(place, /*literal=*/true, cells);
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

  std::shared_ptr<const Frame> frame_;
  std::shared_ptr<const ArrowLayout> layout_;
  std::stop_token stop_;
};

}  // namespace

int64_t rows_of(const Frame& frame) { return frame.rows; }

std::unique_ptr<Source> open_frame(const File& file, const Reading& reading) {
  return std::make_unique<FrameSource>(file, reading);
}

}  // namespace input
}  // namespace spate
