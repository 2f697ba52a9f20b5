#include "spate/io/onnx/files.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "spate/base/error.h"
#include "spate/base/units.h"
#include "spate/io/model/checksum.h"
#include "spate/io/onnx/graph.h"

namespace spate {
namespace {

namespace fs = std::filesystem;

// A protocol buffer ends at 2 GiB. The rest is room for the nodes.
constexpr size_t kMostInOneFile = 2'000'000'000;

// External tensors start on a page, so that a runtime can map them. Smaller ones stay in the graph,
// where it looks for shapes and axes.
constexpr size_t kPage = 4 * kKiB;

// With links followed, so that one keeps pointing at the file.
fs::path checked_path(const std::string& given) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(given), error);
  if (const fs::file_status found = fs::status(given, error);
      !path.has_filename() || (fs::exists(found) && !fs::is_regular_file(found))) {
    throw InputError("{} is not a file. Give --onnx the name of one, such as model.onnx.", given);
  }
  require_writable_file(path, given);
  return path;
}

std::string data_name(std::string_view graph, uint64_t checksum) {
  return fmt::format("{}.{:016x}.data", graph, checksum);
}

bool is_data_of(std::string_view graph, std::string_view name) {
  if (name.size() != data_name(graph, 0).size()) return false;
  uint64_t checksum = 0;
  std::from_chars(name.begin() + graph.size() + 1, name.end(), checksum, 16);
  return name == data_name(graph, checksum);
}

}  // namespace

OnnxFiles::OnnxFiles(const std::string& path, size_t external_from, std::stop_token stop)
    : path_(checked_path(path)),
      name_(path_.filename()),
      partial_(fmt::format(".{}.partial", name_)),
      lock_name_(fmt::format(".{}.lock", name_)),
      external_from_(std::min(external_from, kMostInOneFile)),
      stop_(std::move(stop)),
      folder_(path_.parent_path()),
      lock_(folder_.try_lock(lock_name_)) {
  if (!lock_) throw InputError("another export is writing {}. Wait for it to end.", path);
  folder_.set_permissions(Permissions::of(path_));
}

OnnxFiles::~OnnxFiles() { folder_.remove(lock_name_); }

OnnxFiles::Written OnnxFiles::write(exporting::Graph graph) {
  uint64_t weights = 0;
  for (const exporting::Initializer& tensor : graph.initializers) weights += tensor.bytes();
  const std::string data = weights >= external_from_ ? write_external_data(graph) : "";

  Draft draft(folder_, partial_);
  exporting::serialize(graph, data,
                       [&](std::span<const std::byte> bytes) { draft.file().append(bytes); });
  // Once its data has a name, an export is as good as done.
  if (data.empty()) throw_if_stopped(stop_);
  commit(draft, name_);
  remove_data_other_than(data);
  return {data.empty() ? "" : folder_.path_of(data), bytes_};
}

std::string OnnxFiles::write_external_data(exporting::Graph& graph) {
  Draft draft(folder_, partial_);
  File& file = draft.file();
  Checksum checksum;
  const auto append = [&](std::span<const std::byte> bytes) {
    throw_if_stopped(stop_);
    checksum.add(bytes);
    file.append(bytes);
  };
  static constexpr std::array<std::byte, kPage> kZeros = {};
  for (exporting::Initializer& tensor : graph.initializers) {
    if (tensor.bytes() < kPage) continue;
    tensor.offset = round_up(file.size(), kPage);
    append(std::span(kZeros).first(*tensor.offset - file.size()));
    tensor.read(append);
  }
  if (file.size() == 0) return "";
  std::string name = data_name(name_, checksum.value());
  commit(draft, name);
  return name;
}

void OnnxFiles::commit(Draft& draft, const std::string& name) {
  bytes_ += draft.file().size();
  draft.commit(name);
}

void OnnxFiles::remove_data_other_than(const std::string& kept) {
  for (const std::string& name : folder_.names()) {
    if (name != kept && is_data_of(name_, name)) folder_.remove(name);
  }
}

}  // namespace spate
