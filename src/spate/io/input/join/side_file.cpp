#include "spate/io/input/join/side_file.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/encode/keys.h"
#include "spate/io/input/files/listing.h"
#include "spate/io/input/id_records.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/join/side_table.h"
#include "spate/io/input/limits.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/read/stream.h"

namespace spate::input {
namespace {

constexpr int64_t kMostSideEntries = std::numeric_limits<int32_t>::max() - 2;

// That by which the table's own rows are encoded.
Schema schema_of_side(const Schema& schema, size_t join) {
  Schema own{.embed_numbers = schema.embed_numbers,
             .date_order = schema.date_order,
             .decimal = schema.decimal};
  for (const SchemaColumn& column : schema.columns) {
    if (column.join == join && column.is_feature()) own.columns.emplace_back(column).join.reset();
  }
  return own;
}

// A column of IDs is kept as lists, until it is known to have none.
void append_block(const Block& block, const Schema& own, SideTable::Columns& columns) {
  const auto keys = block.keys.host<const uint64_t>();
  const auto numbers = block.numbers.host<const float>();
  const int64_t all_fields = own.fields();
  const int64_t all_numbers = own.numbers();
  int64_t field = 0;
  int64_t number = 0;
  for (const SchemaColumn& column : own.columns) {
    SideColumn& kept = columns[column.name];
    const int64_t fields = std::ssize(own.spaces(column));
    const bool has_ids = column.kind == SchemaColumn::Kind::kId;
    if (has_ids && kept.offsets.empty()) kept.offsets = {0};
    for (int64_t row = 0; row < std::ssize(block.rows); ++row) {
      const auto values = numbers.subspan(row * all_numbers + number, column.scales.size());
      kept.numbers.insert(kept.numbers.end(), values.begin(), values.end());
      const int64_t cell = row * all_fields + field;
      for (int64_t i = block.first_key(cell); i < block.first_key(cell + fields); ++i) {
        kept.keys.push_back(keys[i]);
        if (has_ids) kept.weights.push_back(block.key_weights.empty() ? 1 : block.key_weights[i]);
      }
      if (has_ids) kept.offsets.push_back(static_cast<int32_t>(kept.keys.size()));
    }
    if (std::ssize(kept.keys) > kMostSideEntries) {
      throw InputError(
          "column {} of a side table has more IDs than the limit of {}. Leave it out with --ignore",
          quote(column.name), format_count(kMostSideEntries));
    }
    field += fields;
    number += std::ssize(column.scales);
  }
}

void drop_lists_of_one(SideColumn& kept) {
  if (kept.offsets.size() != kept.keys.size() + 1 ||
      !std::ranges::all_of(kept.weights, [](float weight) { return weight == 1; }))
    return;
  kept.offsets = std::vector<int32_t>();
  kept.weights = std::vector<float>();
}

struct EncodedSideChunk {
  std::vector<uint64_t> keys;
  Block block;
  uint64_t mark = 0;
  std::vector<std::string> ids;
};

}  // namespace

JoinFlag::JoinFlag(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    const std::string_view names = text.substr(colon + 1);
    const size_t equals = names.find('=');
    path = text.substr(0, colon);
    key = names.substr(0, equals);
    table_key = equals == std::string_view::npos ? names : names.substr(equals + 1);
  }
  if (path.empty() || key.empty() || table_key.empty() || key.starts_with("//"))
    throw InputError("--join {} is not FILE:COL, as in --join items.csv:item", quote(text));
}

SideFile::SideFile(std::string_view flag, const Reading& reading, TaskPool& pool)
    : flag_(flag), stop_(reading.stop) {
  const InputOptions& given = reading.options;
  const Reading own = {.options = {.encoding = given.encoding,
                                   .decimal = given.decimal,
                                   .categorical = given.categorical,
                                   .ignore = given.ignore,
                                   .list = given.list},
                       .stop = stop_,
                       .notify = reading.notify};
  int64_t bytes = 1;
  int64_t rows = 0;
  for (Chunk&& chunk :
       stream_files(list_files({flag_.path}, given.frames, stop_, own.notify), own, every_column)) {
    throw_if_stopped(stop_);
    bytes += chunk.bytes;
    rows += chunk.rows;
    chunks_.push_back(std::move(chunk));
  }
  if (rows > kMostSideEntries) {
    throw InputError("{} has more rows than a side table's limit of {}. Leave some out", flag_.path,
                     format_count(kMostSideEntries));
  }

  const int64_t all = std::ssize(chunks_);
  const int64_t wanted = std::min(kSampleRows * all / rows, int64_t{kSampleBytes} * all / bytes);
  sample_.resize(std::min(all, std::max<int64_t>(4, wanted)));
  const int64_t gaps = std::max<int64_t>(1, std::ssize(sample_) - 1);
  parallel_for_in_order(pool, std::ssize(sample_),
                        [&](int64_t i) { sample_[i] = parse(i * (all - 1) / gaps); });
}

void SideFile::rename(const std::string& own, const std::string& given) {
  if (own == given) return;
  names_[fold(own)] = given;
  for (const auto& records : sample_) give_names(*records);
}

std::unique_ptr<Records> SideFile::parse(size_t chunk) const {
  throw_if_stopped(stop_);
  std::unique_ptr<Records> records = chunks_[chunk].parse();
  give_names(*records);
  return records;
}

void SideFile::give_names(Records& records) const {
  if (names_.empty()) return;
  const Header& own = *records.header;
  auto header = std::make_shared<Header>(own.file_name(), own.format(), own.style());
  for (size_t i = 0; const std::string& name : own.names()) {
    const auto given = names_.find(fold(name));
    header->add(given == names_.end() || own.find(given->second) ? name : given->second,
                own.hint(i++));
  }
  records.header = std::move(header);
}

void SideFile::refuse_repeat(int64_t row, int64_t first) const {
  Cells cells;
  std::string key;
  const auto where = [&](int64_t number) {
    const auto chunk = std::ranges::upper_bound(chunks_, number, {}, &Chunk::first_row) - 1;
    const std::unique_ptr<Records> records = chunk->parse();
    records->read_named(flag_.table_key, kJoinKeyRole, cells);
    key = cells.single(number - chunk->first_row);
    return records->where(number - chunk->first_row);
  };
  const std::string earlier = where(first);
  const std::string here = where(row);
  throw InputError(
      "{}: column {} has {} again, as at {}. A side table has one row for each key: remove one",
      here, quote(flag_.table_key), quote(key), earlier);
}

void SideFile::encode_into(Schema& schema, size_t join, Allocator& allocator,
                           TaskPool& pool) const {
  Join& joined = schema.joins[join];
  const Schema own = schema_of_side(schema, join);
  const Encoder encoder(own, {}, /*labelled=*/false, allocator);
  const uint64_t no_key = key_of("", space_seed(joined.key));
  const bool lists_items = schema.events && schema.events->item == joined.key;
  const auto ids_in = [&](const Records& records) {
    std::vector<std::string> ids;
    if (!lists_items) return ids;
    Cells cells;
    records.read_named(flag_.table_key, kJoinKeyRole, cells);
    for (int64_t row = 0; row < records.rows; ++row) ids.emplace_back(id_text(cells.single(row)));
    return ids;
  };
  const auto encode = [&](size_t chunk) {
    const std::unique_ptr<Records> records = parse(chunk);
    if (records->header->style() != Header::Style::kSparse)
      records->header->require(flag_.table_key, kJoinKeyRole);
    std::vector<uint64_t> keys = join_keys(joined, *records, flag_.table_key, records->faults);
    if (const auto keyless = std::ranges::find(keys, no_key); keyless != keys.end()) {
      records->faults.add(keyless - keys.begin(), [&] {
        return fmt::format("column {} is empty, but a side table's row needs a key. Remove the row",
                           quote(flag_.table_key));
      });
    }
    const std::vector<uint64_t> hashes = chunks_[chunk].row_hashes();
    return EncodedSideChunk{std::move(keys), encoder.encode_all(*records, Encoder::Form::kReady),
                            std::reduce(hashes.begin(), hashes.end()), ids_in(*records)};
  };

  constexpr size_t kChunksAtOnce = 64;
  std::vector<uint64_t> keys;
  std::vector<std::string> ids;
  SideTable::Columns columns;
  uint64_t mark = 0;
  for (size_t first = 0; first < chunks_.size(); first += kChunksAtOnce) {
    std::vector<EncodedSideChunk> some(std::min(kChunksAtOnce, chunks_.size() - first));
    parallel_for_in_order(pool, std::ssize(some), [&](int64_t i) { some[i] = encode(first + i); });
    for (const EncodedSideChunk& chunk : some) {
      keys.insert(keys.end(), chunk.keys.begin(), chunk.keys.end());
      ids.insert(ids.end(), chunk.ids.begin(), chunk.ids.end());
      append_block(chunk.block, own, columns);
      mark += chunk.mark;
    }
  }
  append_block(encoder.encode(IdRecords()), own, columns);
  for (auto& [name, kept] : columns) drop_lists_of_one(kept);

  const auto table = std::make_shared<SideTable>(std::move(keys), std::move(columns));
  for (int32_t row = 0; row < table->missing_row(); ++row) {
    if (const int32_t first = table->row_of(table->keys()[row]); first != row)
      refuse_repeat(row, first);
  }
  // A row of delimited text is hashed without the header that says what its values are.
  if (const Header& header = *sample_.front()->header; header.style() == Header::Style::kFlat) {
    for (const std::string& name : header.names()) mark = key_of(name, mark);
  }
  joined.rows = table->missing_row();
  joined.digest = fmt::format("{:016x}", mark);
  joined.table = table;
  joined.ids = std::make_shared<const std::vector<std::string>>(std::move(ids));
}

}  // namespace spate::input
