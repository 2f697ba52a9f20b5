#include "spate/io/input/groups/ranked_groups.h"

#include "spate/base/random.h"
#include "spate/base/text.h"
#include "spate/data/batch_slice.h"
#include "spate/io/input/groups/external_sort.h"
#include "spate/io/input/groups/packed_row.h"

namespace spate::input {
namespace {

// A group's record is this, and then for each row its label, its weight and a run of its features.
struct GroupHead {
  int32_t rows = 0;
  uint32_t side = kTrainedSide;
};

// For each good row of a chunk: its group's key, and a run of its side and its part of the record.
Packer pack_ranked_rows(const Chunk& chunk, Records& records, const SchemaColumn& column,
                        const Encoder& encoder, const Clamps* clamps, const HoldOut* hold_out) {
  const SingleIds groups(records, column, "for --group");
  Block block = encoder.encode(records);
  records.faults = block.faults;
  if (clamps != nullptr) clamps->apply(block);
  const RowSet none;
  const auto latest = (hold_out != nullptr ? hold_out->latest : none).of(chunk.index);
  const auto drawn = (hold_out != nullptr ? hold_out->drawn : none).of(chunk.index);

  Packer all, one, features;
  for (int64_t row = 0; row < records.rows; ++row) {
    if (groups.is_missing(row)) {
      records.faults.add(row, [&] {
        return fmt::format("the group in column {} is missing. Fill it in", quote(column.name));
      });
    }
    if (records.faults.has(row)) continue;
    pack_features(block, row, encoder.shape(), features.clear());
    one.clear()
        .put(latest[row]  ? kLatestSide
             : drawn[row] ? kDrawnSide
                          : kTrainedSide)
        .put(block.labels[row], block.weights.empty() ? 1.0F : block.weights[row])
        .put_run(features.bytes());
    all.put(groups.key(row)).put_run(one.bytes());
  }
  return all;
}

class RankedBatcher final : public GroupBatcher {
 public:
  RankedBatcher(const RowShape& shape, const GroupChoice& choice, Allocator& allocator)
      : choice_(choice), allocator_(allocator), collator_(shape, choice.need, allocator) {}

  int64_t plan(std::span<const Packed> records, uint64_t seed) override {
    groups_.clear();
    for (const Packed record : records) {
      if ((Unpacker(record).get<GroupHead>().side & choice_.sides) != 0) groups_.push_back(record);
    }
    if (choice_.shuffle) Random(seed).shuffle(std::span(groups_));
    starts_.clear();
    for (int64_t i = 0, room = 0; i < std::ssize(groups_); ++i) {
      if (room <= 0) {
        starts_.push_back(i);
        room = choice_.batch_size;
      }
      room -= Unpacker(groups_[i]).get<GroupHead>().rows;
    }
    starts_.push_back(std::ssize(groups_));
    return std::ssize(starts_) - 1;
  }

  Batch batch(int64_t index) override {
    std::vector<int32_t> sizes;
    std::vector<bool> latest;
    for (int64_t i = starts_[index]; i < starts_[index + 1]; ++i) {
      if (!choice_.rank.takes(i)) continue;
      Unpacker group(groups_[i]);
      const auto head = group.get<GroupHead>();
      sizes.push_back(head.rows);
      latest.insert(latest.end(), head.rows, head.side == kLatestSide);
      while (!group.done()) {
        rows_.add_label(group.get<float>());
        rows_.add_weight(group.get<float>());
        rows_.add_features(group.get_run());
      }
    }
    Batch batch = rows_.collate(std::ssize(latest), collator_, allocator_);
    batch.inputs.places = places_in(sizes, allocator_);
    batch.groups = std::move(sizes);
    if (std::ranges::contains(latest, true)) batch.latest = std::move(latest);
    return batch;
  }

 private:
  GroupChoice choice_;
  Allocator& allocator_;
  Collator collator_;
  BlockBuilder rows_;
  std::vector<Packed> groups_;
  std::vector<int64_t> starts_;  // of each batch's, and their end
};

}  // namespace

std::shared_ptr<const RecordFile> gather_groups(const RowScan& scan, const Schema& schema,
                                                const Encoder& encoder, const Clamps* clamps,
                                                const HoldOut* hold_out) {
  const Span span(scan.services.tracer, "gather the groups");
  const SchemaColumn& column = *schema.find(SchemaColumn::Kind::kGroup);
  ExternalSort by_group(scan.services.stop);
  uint64_t rows = 0;
  std::vector<std::string> columns = encoder.columns();
  columns.push_back(column.name);
  scan.each(
      columns,
      [&](const Chunk& chunk, Records& records) {
        return pack_ranked_rows(chunk, records, column, encoder, clamps, hold_out);
      },
      [&](const Packer& packed) {
        for (Unpacker all(packed.bytes()); !all.done();) {
          const auto key = all.get<uint64_t>();
          by_group.add({.group = key, .order = rows++}, all.get_run());
        }
      });

  ExternalSort by_first_row(scan.services.stop);
  uint64_t groups = 0;
  SortKey first;
  GroupHead head;
  Packer body, record;
  const auto end_group = [&] {
    if (head.rows == 0) return;
    by_first_row.add({.order = first.order}, record.clear().put(head).append(body.bytes()).bytes());
    ++groups;
    head = {};
    body.clear();
  };
  by_group.drain([&](const SortKey& key, Packed packed) {
    if (key.group != first.group) end_group();
    Unpacker row(packed);
    const auto side = row.get<GroupSide>();
    if (head.rows++ == 0) {
      first = key;
      head.side = side;
    }
    if (head.rows > kMaxGroupRows) {
      throw InputError(
          "a group in column {} has more rows than the limit of {}. Give --group the column of the "
          "requests within which rows are ranked",
          quote(column.name), format_count(kMaxGroupRows));
    }
    body.append(row.rest());
  });
  end_group();
  if (groups == rows && rows > 1) {
    throw InputError(
        "every row has a group of its own in column {}, so there is nothing to rank. Check --group",
        quote(column.name));
  }

  auto file = std::make_shared<RecordFile>();
  by_first_row.drain([&](const SortKey& /*key*/, Packed group) { file->add(group); });
  file->flush();
  return file;
}

std::unique_ptr<GroupBatcher> ranked_batcher(const RowShape& shape, const GroupChoice& choice,
                                             Allocator& allocator) {
  return std::make_unique<RankedBatcher>(shape, choice, allocator);
}

}  // namespace spate::input
