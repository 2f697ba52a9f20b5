#include "spate/io/model/snapshot.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <random>

#include "spate/base/error.h"
#include "spate/base/units.h"
#include "spate/io/model/checksum.h"
#include "spate/io/model/manifest.h"
#include "spate/io/model/tensor_file.h"

namespace spate {
namespace {

// Each file is one thread's work, to write and to read. A reader holds them all open.
constexpr size_t kBytesPerFile = 16 * kMiB;
constexpr size_t kMaxFilesPerSection = 16;
constexpr size_t kMaxLayers = 48;
constexpr size_t kBytesPerKey = sizeof(uint64_t);

// A file is named KIND-TAG.arrow.
constexpr auto kKinds =
    std::to_array<std::string_view>({"rows", "evicted", "candidates", "dense", "state", "side"});
constexpr size_t kTagDigits = 16;
constexpr std::string_view kExtension = ".arrow";

std::string new_name(std::string_view kind) {
  return fmt::format("{}-{}{}", kind, random_tag(), kExtension);
}

// Writes files now and syncs them later, so that the disk works while the next ones are made.
class NewFiles {
 public:
  NewFiles(Folder& folder, TaskPool& pool, Part rank, const std::stop_token& stop)
      : folder_(folder), pool_(pool), rank_(rank), stop_(stop) {}

  ModelFile add(std::string_view kind, const NamedTensors& tensors) {
    return add(kind, Layout::kWhole, [&](TakePiece take) { take(tensors); });
  }

  // As many files as suit a section of about that size, which are none if it is empty.
  std::vector<ModelFile> add(std::string_view kind, const Table::Frozen& table, Section section,
                             std::optional<int64_t> since, size_t bytes) {
    std::vector<ModelFile> files(
        std::min(divide_up(bytes, kBytesPerFile), divide_up(kMaxFilesPerSection, rank_.count)));
    pool_.parallel_for(std::ssize(files), [&](int64_t index) {
      const Part part{static_cast<int>(index), static_cast<int>(files.size())};
      files[index] = add(kind, Layout::kPieces, [&](TakePiece take) {
        table.save(section, since, part, [&](const NamedTensors& piece) {
          throw_if_stopped(stop_);
          take(piece);
        });
      });
    });
    return files;
  }

  // Names are never used twice, so a file that is already here is the same file.
  void copy(const CopiedTable& table) {
    std::vector<ModelFile> wanted = table.saved.files();
    std::erase_if(wanted, [&](const ModelFile& listed) {
      if (listed.name.empty()) return true;
      const std::optional<File> here = folder_.open(listed.name);
      return here && here->size() == listed.bytes;
    });
    pool_.parallel_for(std::ssize(wanted), [&](int64_t index) {
      const ModelFile& listed = wanted[index];
      File file = folder_.create(listed.name);
      Checksum checksum;
      for (uint64_t offset = 0; offset < listed.bytes;) {
        throw_if_stopped(stop_);
        const std::string piece = table.read(listed, offset);
        if (piece.empty()) break;
        checksum.add(std::as_bytes(std::span(piece)));
        file.append(std::as_bytes(std::span(piece)));
        offset += piece.size();
      }
      if (checksum.value() != listed.checksum) {
        throw IoError("the server's file {} is damaged: its checksum is wrong.", listed.name);
      }
      keep(std::move(file));
    });
  }

  void sync() {
    pool_.parallel_for(std::ssize(unsynced_), [&](int64_t index) {
      throw_if_stopped(stop_);
      unsynced_[index].sync();
    });
  }

 private:
  ModelFile add(std::string_view kind, Layout layout, FunctionRef<void(TakePiece)> produce) {
    ModelFile listed{.name = new_name(kind), .part = rank_};
    File file = folder_.create(listed.name);
    listed.checksum = write_tensors(file, layout, produce);
    listed.bytes = file.size();
    keep(std::move(file));
    return listed;
  }

  void keep(File file) {
    file.start_sync();
    const std::scoped_lock lock(mutex_);
    unsynced_.push_back(std::move(file));
  }

  Folder& folder_;
  TaskPool& pool_;
  Part rank_;
  const std::stop_token& stop_;
  std::mutex mutex_;
  std::vector<File> unsynced_;
};

// What a layer holds: the whole table, or what has changed since a step.
struct Extent {
  std::optional<int64_t> since;
  int64_t evicted = 0;
  int64_t rows = 0;
  size_t layers_below = 0;
};

// How many of a snapshot's layers the next delta leaves in place. It takes in each that is no
// larger than those above it together. So their number, and how often a row is written again, grow
// only with the logarithm of the changes.
size_t layers_to_keep(const Table::Frozen& table, const Snapshot& earlier, Communicator& ranks) {
  const std::vector<Layer>& layers = earlier.layers;
  size_t kept = layers.size();
  int64_t above = layers.back().entries;
  for (size_t at = layers.size() - 1; at-- > 1; above += layers[at].entries) {
    const std::optional<int64_t> since = layers[at - 1].step;
    if (!since || ranks.sum(table.has_changes_since(*since) ? 0 : 1) > 0) break;
    if (layers[at].entries <= above) kept = at;
  }
  return kept;
}

// A chain is kept under twice the table's size. That bounds the disk it takes and the time it takes
// to load, and means that starting afresh never writes more than the chain that it replaces.
Extent next_layer(const Table::Frozen& table, const Snapshot* earlier, Communicator& ranks) {
  const Extent whole{.rows = table.usage().rows};
  if (earlier == nullptr || earlier->layers.empty() || earlier->layers.size() >= kMaxLayers ||
      ranks.sum(table.has_changes_since(earlier->step) ? 0 : 1) > 0) {
    return whole;
  }
  const size_t kept = layers_to_keep(table, *earlier, ranks);
  const int64_t since = earlier->layers[kept - 1].step.value_or(earlier->step);
  const Extent delta{.since = since,
                     .evicted = table.count(Section::kEvicted, since),
                     .rows = table.count(Section::kRows, since),
                     .layers_below = kept};
  int64_t entries = ranks.sum(delta.evicted + delta.rows);
  for (const Layer& layer : std::span(earlier->layers).first(kept)) entries += layer.entries;
  return entries < 2 * ranks.sum(whole.rows) ? delta : whole;
}

void write_dense(const Learnt& learnt, Part rank, NewFiles& files, Snapshot& part) {
  NamedTensors common, own;
  for (const auto& [name, tensor] : learnt.state) {
    (name.starts_with(kOwnPrefix) ? own : common)[name] = tensor;
  }
  if (!own.empty()) part.own_states = {files.add("state", own)};
  if (rank.is_first()) {
    part.dense = files.add("dense", learnt.dense);
    part.state = files.add("state", common);
    part.dense.part = part.state.part = {};
  }
}

// One rank's share of a single layer.
Snapshot write_layer(const Table::Frozen& table, int64_t width, const Extent& extent,
                     NewFiles& files) {
  Snapshot part{.width = width, .step = table.last_step(), .usage = table.usage()};
  const auto [since, evicted, rows, below] = extent;
  const size_t bytes_per_row = kBytesPerKey + part.width * sizeof(float);
  part.layers = {
      {.entries = evicted + rows,
       .evicted = files.add("evicted", table, Section::kEvicted, since, evicted * kBytesPerKey),
       .rows = files.add("rows", table, Section::kRows, since, rows * bytes_per_row)}};
  return part;
}

void append(std::vector<ModelFile>& files, const std::vector<ModelFile>& more) {
  files.insert(files.end(), more.begin(), more.end());
}

Snapshot join_parts(Snapshot mine, Communicator& ranks) {
  // Only the first rank's are used, but a snapshot is not well formed without them.
  if (!ranks.rank().is_first()) mine.dense.name = mine.state.name = new_name("state");
  Snapshot whole;
  ranks.for_each<char>(format_snapshot(mine), [&](int rank, std::span<const char> text) {
    const Snapshot part = parse_snapshot({text.begin(), text.end()});
    if (rank == 0) {
      whole = part;
      return;
    }
    append(whole.own_states, part.own_states);
    whole.add_table(part);
  });
  return whole;
}

}  // namespace

std::vector<ModelFile> Snapshot::files() const {
  std::vector<ModelFile> all = {dense, state};
  append(all, own_states);
  for (const Layer& layer : layers) {
    append(all, layer.evicted);
    append(all, layer.rows);
  }
  append(all, candidates);
  return all;
}

void Snapshot::add_table(const Snapshot& other) {
  width = std::max(width, other.width);
  step = std::max(step, other.step);
  usage += other.usage;
  append(candidates, other.candidates);
  layers.resize(std::max(layers.size(), other.layers.size()));
  for (size_t i = 0; i < other.layers.size(); ++i) {
    layers[i].entries += other.layers[i].entries;
    append(layers[i].evicted, other.layers[i].evicted);
    append(layers[i].rows, other.layers[i].rows);
  }
}

std::string random_tag() {
  std::random_device entropy;
  return fmt::format("{:0{}x}", std::uniform_int_distribution<uint64_t>()(entropy), kTagDigits);
}

bool is_data_file(std::string_view name) {
  const size_t dash = name.find('-');
  if (dash == std::string_view::npos) return false;
  const std::string_view rest = name.substr(dash + 1);
  return std::ranges::contains(kKinds, name.substr(0, dash)) &&
         rest.find_first_not_of("0123456789abcdef") == kTagDigits &&
         rest.substr(kTagDigits) == kExtension;
}

Snapshot write_snapshot(Folder& folder, const Learnt& learnt, const Snapshot* earlier,
                        TaskPool& pool, Communicator& ranks, const std::stop_token& stop) {
  ranks.barrier();  // until now the first rank may be deleting files that it does not know
  NewFiles files(folder, pool, ranks.rank(), stop);
  Snapshot part;
  Extent extent;
  if (const auto* copied = std::get_if<CopiedTable>(&learnt.table)) {
    part.add_table(copied->saved);
    files.copy({part, copied->read});
  } else {
    const Table& live = std::get<0>(learnt.table);
    const Table::Frozen table(live);
    ensure(earlier == nullptr ||
               (earlier->width == live.width() && earlier->step <= table.last_step()),
           "a checkpoint was given a table that does not follow from the last one");
    extent = next_layer(table, earlier, ranks);
    part = write_layer(table, live.width(), extent, files);
    if (!extent.since || !learnt.stale_candidates) {
      part.candidates = files.add("candidates", table, Section::kCandidates, {},
                                  table.count(Section::kCandidates, {}) * kBytesPerKey);
    }
  }
  if (learnt.thawed) learnt.thawed();
  write_dense(learnt, ranks.rank(), files, part);
  files.sync();
  if (ranks.rank().count > 1) folder.sync();  // the first rank's sync may not reach this machine

  Snapshot snapshot = join_parts(part, ranks);
  if (std::holds_alternative<CopiedTable>(learnt.table)) return snapshot;
  snapshot.layers.back().step = snapshot.step;
  if (!extent.since) return snapshot;
  const auto below = std::span(earlier->layers).first(extent.layers_below);
  snapshot.layers.insert(snapshot.layers.begin(), below.begin(), below.end());
  if (learnt.stale_candidates) snapshot.candidates = earlier->candidates;
  return snapshot;
}

ModelFile write_side_tables(Folder& folder, const NamedTensors& tables, TaskPool& pool) {
  const std::stop_token unstoppable;
  NewFiles files(folder, pool, {}, unstoppable);
  ModelFile file = files.add("side", tables);
  files.sync();
  return file;
}

}  // namespace spate
