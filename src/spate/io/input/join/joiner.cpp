#include "spate/io/input/join/joiner.h"

#include <algorithm>
#include <set>

#include "spate/base/error.h"
#include "spate/io/input/join/side_table.h"

namespace spate::input {
namespace {

// What the table itself calls a joined column, if the schema has put the key before that.
std::string name_in_table(const SchemaColumn& column, const Join& join) {
  return column.name.starts_with(join.key + '.') ? column.name.substr(join.key.size() + 1)
                                                 : column.name;
}

// Several tables may have one key, and then their columns tell them apart.
size_t join_replaced_by(const SideFile& file, const Schema& schema) {
  const Header& header = *file.sample().front()->header;
  std::optional<size_t> best;
  int64_t most = -1;
  for (size_t i = 0; i < schema.joins.size(); ++i) {
    const Join& join = schema.joins[i];
    const int64_t shared = std::ranges::count_if(schema.columns, [&](const SchemaColumn& column) {
      return column.join == i && header.find(name_in_table(column, join));
    });
    if (fold(join.key) != fold(file.flag().key) || shared <= most) continue;
    best = i;
    most = shared;
  }
  if (best) return *best;
  throw InputError(
      "the model has no side table by column {}, so {} has none to replace. Leave that --join out, "
      "or train a new model",
      quote(file.flag().key), file.flag().path);
}

void notice_few_matches(const Join& join, const std::string& path, Sample sample,
                        const Notify& notify) {
  double rows = 0;
  double found = 0;
  for (const auto& records : sample) {
    Faults faults;
    for (const uint64_t key : join_keys(join, *records, join.key, faults)) {
      ++rows;
      found += join.table->row_of(key) != join.table->missing_row() ? 1 : 0;
    }
  }
  if (2 * found >= rows) return;
  notify(fmt::format(
      "{} has the key in column {} for only {:.0f}% of the rows, so its columns are missing in the "
      "others. Check that both spell their keys alike",
      path, quote(join.key), 100 * found / rows));
}

}  // namespace

Joiner::Joiner(const Reading& reading, Allocator& allocator, TaskPool& pool)
    : notify_(reading.notify), allocator_(allocator), pool_(pool) {
  for (const std::string& flag : reading.options.join) files_.emplace_back(flag, reading, pool);
}

Schema Joiner::with_tables(Schema inferred, Sample sample) const {
  for (size_t join = 0; join < files_.size(); ++join) {
    files_[join].encode_into(inferred, join, allocator_, pool_);
    notice_few_matches(inferred.joins[join], files_[join].flag().path, sample, notify_);
  }
  for (SchemaColumn& column : inferred.columns) {
    if (column.join && column.is_feature())
      column.missing_share = missing_share_after_join(sample, inferred, column);
  }
  return inferred;
}

Schema Joiner::with_newer_tables(Schema stored) {
  std::set<size_t> replaced;
  for (SideFile& file : files_) {
    const JoinFlag& flag = file.flag();
    const size_t join = join_replaced_by(file, stored);
    if (!replaced.insert(join).second) {
      throw InputError(
          "{} and an earlier --join would both replace one side table by column {}. Give one",
          flag.path, quote(flag.key));
    }
    for (const SchemaColumn& column : stored.columns) {
      if (column.join == join) file.rename(name_in_table(column, stored.joins[join]), column.name);
    }
    const Header& header = *file.sample().front()->header;
    for (size_t i = 0; const std::string& name : header.names()) {
      const Hint hint = header.hint(i++);
      const SchemaColumn* known = stored.find(name);
      if ((known != nullptr && known->join == join) || fold(name) == fold(flag.table_key) ||
          hint == Hint::kStruct || hint == Hint::kRowName)
        continue;
      notify_(fmt::format("column {} of {} is not in the schema, so it is left out", quote(name),
                          flag.path));
    }
    file.encode_into(stored, join, allocator_, pool_);
  }
  return stored;
}

}  // namespace spate::input
