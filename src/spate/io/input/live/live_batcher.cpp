#include "spate/io/input/live/live_batcher.h"

#include <ranges>

#include "spate/base/units.h"

namespace spate::input {

LiveBatcher::LiveBatcher(const Schema& schema, const Reading& reading, int64_t batch_size,
                         Collator::Need need, Allocator& allocator, TaskPool& pool)
    : encoder_(schema, reading.options, /*labelled=*/true, allocator),
      targets_(targets_as_named(schema, reading.options)),
      notify_(reading.notify),
      inspect_(notice_changed_columns(schema, reading)),
      batch_size_(batch_size),
      pool_(pool),
      collators_([shape = encoder_.shape(), need, &allocator] {
        return std::make_unique<Collator>(shape, need, allocator);
      }),
      needs_clamps_(schema.find(SchemaColumn::Kind::kWeight) != nullptr ||
                    !schema.target_names(true).empty()) {
  encoder_.divide_weights_by(schema.mean_weight);
  encoder_.hide_optional_columns();
}

LiveBatcher::Arrivals LiveBatcher::batches_of(std::span<const Chunk> chunks) {
  std::vector<Block> blocks(chunks.size());
  std::vector<std::string> faults(chunks.size());
  std::vector<int64_t> rows_before;
  for (const Chunk& chunk : chunks) rows_before.push_back(std::exchange(rows_, rows_ + chunk.rows));
  pool_.parallel_for(std::ssize(chunks), [&](int64_t i) {
    try {
      const std::unique_ptr<Records> records = chunks[i].parse();
      records->rows_before = rows_before[i];
      inspect_(*records->header);
      blocks[i] = encoder_.encode(*records);
      if (const Faults& bad = blocks[i].faults; bad.count() > 0)
        faults[i] = fmt::format("{}: {}", records->where(bad.first()), bad.reason());
    } catch (const InputError& error) {
      faults[i] = error.what();
    }
  });
  if (needs_clamps_ && !blocks.empty()) clamp(blocks);

  Arrivals arrivals;
  std::vector<RowPlace> good;
  for (const auto& [i, block] : std::views::enumerate(blocks)) {
    const bool is_unfit = block.rows.empty() && !faults[i].empty();
    count_unfit(is_unfit ? chunks[i].rows : 0, faults[i]);
    arrivals.bad_rows += is_unfit ? chunks[i].rows : block.faults.count();
    if (arrivals.first_fault.empty()) arrivals.first_fault = faults[i];
    for (int32_t row = 0; row < std::ssize(block.rows); ++row) {
      if (!block.is_bad(row)) good.push_back({static_cast<int32_t>(i), row});
    }
  }
  const int64_t rows = std::ssize(good);
  const int64_t count = divide_up(rows, batch_size_);
  arrivals.batches.resize(count);
  pool_.parallel_for(count, [&](int64_t i) {
    const std::span own(good.begin() + rows * i / count, good.begin() + rows * (i + 1) / count);
    collators_.use(
        [&](Collator& collator) { arrivals.batches[i] = collator.collate(blocks, own); });
  });
  return arrivals;
}

void LiveBatcher::count_unfit(int64_t rows, const std::string& cause) {
  constexpr int64_t kMostUnfitRows = 1000;
  unfit_rows_ = rows == 0 ? 0 : unfit_rows_ + rows;
  if (unfit_rows_ >= kMostUnfitRows) throw InputError("{}", cause);
}

// A stream has no sample beforehand, so the limits follow its first rows.
void LiveBatcher::clamp(std::span<Block> blocks) {
  constexpr size_t kFewestRows = 100;
  size_t rows = 0;
  for (const Block& block : sample_) rows += block.rows.size();
  if (std::cmp_less(rows, kSampleRows)) {
    for (const Block& block : blocks) {
      sample_.push_back({.rows = block.rows,
                         .faults = block.faults,
                         .labels = block.labels,
                         .weights = block.weights});
      rows += block.rows.size();
    }
    if (rows >= kFewestRows) clamps_.emplace(sample_, targets_, notify_);
  }
  for (Block& block : blocks) {
    if (clamps_) clamps_->apply(block);
  }
}

}  // namespace spate::input
