#include <algorithm>
#include <array>
#include <filesystem>

#include "spate/base/error.h"
#include "spate/io/input/arrow/frame_source.h"
#include "spate/io/input/files/compression.h"
#include "spate/io/input/files/partitions.h"
#include "spate/io/input/formats/format.h"

namespace spate::input {

extern const Format kCsv, kTsv, kCriteo, kParquet, kOrc, kArrow, kJsonLines, kLibsvm, kLibffm,
    kSlots, kMultislot, kVowpalWabbit;

namespace {

// The first that recognises a file reads it.
constexpr std::array kFormats = {&kParquet,      &kOrc,    &kArrow,  &kJsonLines,
                                 &kVowpalWabbit, &kLibffm, &kLibsvm, &kSlots,
                                 &kMultislot,    &kCriteo, &kTsv,    &kCsv};

const Format* format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == kFormats.end() ? nullptr : *found;
}

std::string extension_of(const File& file) {
  std::filesystem::path path = fold(file.path);
  if (has_codec_extension(path)) path = path.stem();
  return path.has_extension() ? path.extension().string().substr(1) : "";
}

// The first lines count for more than the name. Some fit two formats, as libsvm without labels is
// valid as slots, and then the name or the model's own format decides.
const Format& choose_format(const Preview& preview) {
  const Format* given = format_named(preview.reading.options.format);
  for (const Format* format : kFormats) {
    if (format->binary_title.empty() || !format->recognises(preview)) continue;
    if (given == nullptr || given == format) return *format;
    throw InputError("{} is {}. Leave out --format", preview.file.name, format->binary_title);
  }
  if (given != nullptr) return *given;
  if (!preview.reading.options.delimiter.empty())
    return kCriteo.recognises(preview) ? kCriteo : kCsv;
  const Format* by_name = format_named(extension_of(preview.file));
  const Format* trained = format_named(preview.reading.trained.format);
  for (const Format* likely : {by_name, trained}) {
    if (likely != nullptr && likely->recognises(preview)) return *likely;
  }
  for (const Format* format : kFormats) {
    if (format->recognises(preview)) return *format;
  }
  if (by_name != nullptr && by_name != &kTsv) return *by_name;
  const bool may_be_trained =
      trained != nullptr && trained->binary_title.empty() && !preview.reading.options.no_header;
  return may_be_trained ? *trained : kCsv;
}

}  // namespace

std::unique_ptr<Source> open_source(const File& file, const Reading& reading) {
  if (file.frame) return with_partitions(open_frame(file, reading), file, reading);
  Preview preview{file, reading,
                  Cutter(file.name, file.open(reading.options.encoding, reading.stop))};
  preview.head = preview.cutter.head();
  if (trim(preview.head).empty()) return nullptr;
  return with_partitions(choose_format(preview).open(preview), file, reading);
}

}  // namespace spate::input

std::vector<std::string> spate::input_formats() {
  std::vector<std::string> names;
  names.reserve(input::kFormats.size());
  for (const input::Format* format : input::kFormats) names.emplace_back(format->name);
  std::ranges::sort(names);
  return names;
}
