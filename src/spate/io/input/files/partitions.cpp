#include "spate/io/input/files/partitions.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "spate/base/error.h"
#include "spate/io/input/join/side_file.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";

// From the root, so that it does not matter which folder the program runs in.
std::vector<std::string> segments_of(const File& file) {
  std::filesystem::path path = file.path;
  if (file.is_local() || file.is_pipe()) path = absolute(path).lexically_normal();
  std::vector<std::string> segments(path.begin(), path.end());
  std::erase(segments, "");
  return segments;
}

auto has_key(std::string_view key) {
  return [key = fold(key)](const Partition& partition) { return fold(partition.key) == key; };
}

// What one reading makes of a file's partitions.
struct PartitionColumns {
  std::vector<Partition> listed;    // in the header
  std::vector<Partition> unlisted;  // only for what asks by name, as --keep does
  std::vector<std::string> needed;  // other files have them from folders, so this one must too
};

PartitionColumns choose_columns(const File& file, const Reading& reading) {
  const InputOptions& options = reading.options;
  std::vector<std::string> names = reading.trained.names();
  const bool infers = names.empty();
  for (const auto& flag : {options.label,
                           options.regress,
                           options.numeric,
                           options.categorical,
                           options.text,
                           options.ignore,
                           {options.weight, options.time}})
    names.insert(names.end(), flag.begin(), flag.end());
  for (const std::string& text : options.join) names.push_back(JoinFlag(text).key);
  const ColumnFilter named = any_of_names(names);
  const ColumnFilter ignored = any_of_names(options.ignore);

  PartitionColumns columns;
  for (const Partition& partition : file.partitions) {
    if (partition.value || ignored(partition.key)) {
      const bool listed = named(partition.key) || (infers && partition.inferred);
      (listed ? columns.listed : columns.unlisted).push_back(partition);
    } else if (infers) {
      columns.needed.push_back(partition.key);
    }
  }
  return columns;
}

class PartitionRecords final : public Records {
 public:
  PartitionRecords(std::unique_ptr<Records> own, std::shared_ptr<const PartitionColumns> columns)
      : own_(std::move(own)), columns_(std::move(columns)), width_(own_->header->names().size()) {
    rows = own_->rows;
    faults = own_->faults;
    delimiter = own_->delimiter;
    decimal = own_->decimal;

    Header all = *own_->header;
    for (const std::string& key : columns_->needed) {
      if (all.find(key)) continue;
      throw InputError(
          "{0} is not in a folder {1}=..., as other files are, and has no such column. Move it, or "
          "pass --ignore {1}",
          all.file_name(), key);
    }
    for (const Partition& partition : columns_->listed) {
      if (all.find(partition.key)) continue;
      all.add(partition.key, partition.inferred ? Hint::kPartition : Hint::kFixedPartition);
      added_.push_back(&partition);
    }
    header = std::make_shared<const Header>(std::move(all));
  }

  void read(size_t column, Cells& cells) const override {
    column < width_ ? own_->read(column, cells) : repeat(*added_[column - width_], cells);
  }

  bool read_numbers(size_t column, std::vector<double>& numbers) const override {
    return column < width_ && own_->read_numbers(column, numbers);
  }

  bool read_float_lists(size_t column, FloatLists& lists) const override {
    return column < width_ && own_->read_float_lists(column, lists);
  }

  void read_named(std::string_view name, std::string_view role, Cells& cells) const override {
    const auto unlisted = std::ranges::find_if(columns_->unlisted, has_key(name));
    if (unlisted != columns_->unlisted.end() && !header->find(name))
      return repeat(*unlisted, cells);
    Records::read_named(name, role, cells);
  }

  bool has(std::string_view name) const override {
    return Records::has(name) || std::ranges::any_of(columns_->unlisted, has_key(name));
  }

  std::string unreadable(size_t column) const override {
    return column < width_ ? own_->unreadable(column) : "";
  }

  std::string where(int64_t row) const override { return own_->where(row); }

  std::shared_ptr<arrow::Array> typed(size_t column) const override {
    return column < width_ ? own_->typed(column) : nullptr;
  }

 private:
  void repeat(const Partition& partition, Cells& cells) const {
    cells.clear();
    cells.values.assign(rows, cells.store(partition.value.value_or("")));
  }

  std::unique_ptr<Records> own_;
  std::shared_ptr<const PartitionColumns> columns_;
  size_t width_;                         // of the file's own columns
  std::vector<const Partition*> added_;  // the columns after those
};

class PartitionSource final : public Source {
 public:
  PartitionSource(std::unique_ptr<Source> own, PartitionColumns columns)
      : own_(std::move(own)),
        columns_(std::make_shared<const PartitionColumns>(std::move(columns))) {}

  uint64_t layout() const override { return own_->layout(); }

  Survey survey(TaskPool& pool, SurveyRange range) override { return own_->survey(pool, range); }

  Chunks read_run(std::vector<Extent> run, ColumnFilter wanted) override {
    return widen(own_->read_run(std::move(run), std::move(wanted)));
  }

  std::vector<Chunk> prefetch(std::span<const Extent> extents) override {
    std::vector<Chunk> chunks = own_->prefetch(extents);
    for (Chunk& chunk : chunks) add_columns(chunk);
    return chunks;
  }

  Chunks read_all(ColumnFilter wanted) override { return widen(own_->read_all(std::move(wanted))); }

  std::optional<TextLayout> text_layout() const override {
    std::optional<TextLayout> layout = own_->text_layout();
    if (!layout) return layout;
    layout->parser = [parse = std::move(layout->parser),
                      columns = columns_](std::shared_ptr<const TextChunk> text) {
      return std::make_unique<PartitionRecords>(parse(std::move(text)), columns);
    };
    return layout;
  }

 private:
  void add_columns(Chunk& chunk) const {
    chunk.parse = [parse = std::move(chunk.parse), columns = columns_] {
      return std::make_unique<PartitionRecords>(parse(), columns);
    };
  }

  Chunks widen(Chunks chunks) const {
    for (Chunk&& chunk : chunks) {
      add_columns(chunk);
      co_yield std::move(chunk);
    }
  }

  std::unique_ptr<Source> own_;
  std::shared_ptr<const PartitionColumns> columns_;
};

}  // namespace

std::vector<Partition> partitions_of(const File& file, const File& given) {
  if (file.frame || file.path == "-") return {};
  const std::vector<std::string> segments = segments_of(file);
  const size_t given_depth = segments_of(given).size();
  std::vector<Partition> partitions;
  for (size_t depth = 0; depth + 1 < segments.size(); ++depth) {
    const std::string_view folder = segments[depth];
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    const std::string key = arrow::util::UriUnescape(folder.substr(0, equals));
    const std::string_view value = folder.substr(equals + 1);
    std::erase_if(partitions, has_key(key));
    partitions.push_back({.key = key,
                          .value = value == kHiveNull ? "" : arrow::util::UriUnescape(value),
                          .inferred = depth >= given_depth});
  }
  return partitions;
}

void unify_partitions(std::span<File> files) {
  struct Tally {
    std::string key;
    size_t files = 0;
    std::set<std::string> values;
    bool inferred = false;
  };
  std::map<std::string, Tally> tallies;
  for (const File& file : files) {
    for (const Partition& partition : file.partitions) {
      Tally& tally = tallies.try_emplace(fold(partition.key), partition.key).first->second;
      ++tally.files;
      tally.values.insert(*partition.value);
      tally.inferred = tally.inferred || partition.inferred;
    }
  }
  for (const auto& [folded, tally] : tallies) {
    // As when a shell has expanded log/dt=*.
    const bool varies = tally.files == files.size() && tally.values.size() > 1;
    if (!tally.inferred && !varies) continue;
    for (File& file : files) {
      auto own = std::ranges::find_if(file.partitions, has_key(folded));
      if (own == file.partitions.end()) own = file.partitions.insert(own, {.key = tally.key});
      own->inferred = true;
    }
  }
}

std::unique_ptr<Source> with_partitions(std::unique_ptr<Source> source, const File& file,
                                        const Reading& reading) {
  if (file.partitions.empty()) return source;
  return std::make_unique<PartitionSource>(std::move(source), choose_columns(file, reading));
}

}  // namespace spate::input
