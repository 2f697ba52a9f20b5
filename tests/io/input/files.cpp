#include "tests/io/input/files.h"

#include <arrow/util/compression.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <numeric>

namespace spate {

Rows rows_of(const Batch& batch) {
  const BatchInputs& inputs = batch.inputs;
  const auto keys = batch.keys.keys.host<const uint64_t>();
  const auto positions = inputs.ids.index.values.host<const int32_t>();
  const auto offsets = inputs.ids.index.offsets.host<const int32_t>();
  const auto weights = inputs.ids.weights.host<const float>();
  Rows rows(batch.rows);
  for (int64_t cell = 0; cell < inputs.ids.index.lists(); ++cell) {
    Cell& ids = rows[cell * batch.rows / inputs.ids.index.lists()].cells.emplace_back();
    const int64_t end = offsets.empty() ? cell + 1 : offsets[cell + 1];
    for (int64_t i = offsets.empty() ? cell : offsets[cell]; i < end; ++i) {
      ids.push_back({keys[positions[i]], weights.empty() ? 1 : weights[i]});
    }
  }
  for (int64_t i = 0; i < batch.rows; ++i) {
    const auto numbers = inputs.numbers.slice(i, i + 1).host<const float>();
    rows[i].numbers.assign(numbers.begin(), numbers.end());
    if (inputs.labels) rows[i].label = inputs.labels.host<const float>()[i];
    if (inputs.weights) rows[i].weight = inputs.weights.host<const float>()[i];
  }
  return rows;
}

std::vector<Batch> batches_of(Reader& reader, Position from) {
  std::vector<Batch> batches;
  reader.start(from);
  while (std::optional<Batch> batch = reader.next()) batches.push_back(*std::move(batch));
  return batches;
}

Rows rows_of(Reader& reader, Position from) {
  Rows rows;
  for (const Batch& batch : batches_of(reader, from)) {
    std::ranges::move(rows_of(batch), std::back_inserter(rows));
  }
  return rows;
}

Numbers numbers_of(std::span<const Batch> batches) {
  Numbers numbers;
  for (const Batch& batch : batches) {
    for (const float weight : batch.inputs.weights.host<const float>())
      numbers.push_back(std::lround(weight));
  }
  return numbers;
}

Numbers counting(int64_t first, int64_t end) {
  Numbers numbers(end - first);
  std::ranges::iota(numbers, first);
  return numbers;
}

Numbers ascending(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

Numbers numbers_of(Reader& reader, Position from) { return numbers_of(batches_of(reader, from)); }

Numbers gathered(const Numbers& mine, Communicator& ranks) {
  Numbers all;
  ranks.for_each<int64_t>(mine, [&](int /*rank*/, std::span<const int64_t> theirs) {
    all.insert(all.end(), theirs.begin(), theirs.end());
  });
  return all;
}

uint64_t expected_key(std::string_view space, std::string_view text) {
  return XXH3_64bits_withSeed(text.data(), text.size(), XXH3_64bits(space.data(), space.size()));
}

std::string table(std::string_view header, int64_t rows,
                  const std::function<std::string(int64_t)>& line) {
  std::string text = header.empty() ? "" : std::string(header) + "\n";
  for (int64_t i = 0; i < rows; ++i) text += line(i) + "\n";
  return text;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string compressed(std::string_view text, const std::string& codec) {
  using arrow::util::Codec;
  const auto coder = *Codec::Create(*Codec::GetCompressionType(codec), 1);
  const auto* in = reinterpret_cast<const uint8_t*>(text.data());
  std::string out(coder->MaxCompressedLen(std::ssize(text), in), '\0');
  out.resize(*coder->Compress(std::ssize(text), in, std::ssize(out),
                              reinterpret_cast<uint8_t*>(out.data())));
  return out;
}

Files::Files() {
  std::string pattern = std::filesystem::temp_directory_path() / "spate-input-XXXXXX";
  folder_ = mkdtemp(pattern.data());
}

Files::~Files() { std::filesystem::remove_all(folder_); }

std::string Files::write(const std::string& name, std::string_view contents) const {
  const std::filesystem::path path = path_of(name);
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // some file systems flush a file that is written over
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

Dataset Files::open(const std::string& path, const InputOptions& options) {
  return {{path}, options, allocator,
          pool,   {},      [this](std::string_view notice) { notices.emplace_back(notice); }};
}

Schema Files::infer(std::string_view text, const InputOptions& options) {
  return open(write("data", text), options).infer_schema();
}

Rows Files::read(std::string_view text, const InputOptions& options) {
  Dataset data = open(write("data", text), options);
  return rows_of(*data.training_rows(data.infer_schema(), {.batch_size = 100, .shuffle = false}));
}

std::string Files::refusal(std::string_view text, const InputOptions& options) {
  return refusal_of([&] { read(text, options); });
}

std::string Files::refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

}  // namespace spate

// Arrow drops references in code that ThreadSanitizer cannot see into. When the last one frees a
// buffer that another thread has finished with, that looks like a race.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name
extern "C" const char* __tsan_default_suppressions() {
  return "race:libarrow.so\nrace:libparquet.so";
}
