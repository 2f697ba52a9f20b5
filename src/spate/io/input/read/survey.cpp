#include "spate/io/input/read/survey.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/base/units.h"
#include "spate/io/input/files/compression.h"
#include "spate/io/input/in_order.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {
namespace {

constexpr int64_t kLongSurveyBytes = 256 * kMiB;
constexpr int64_t kCompressedCost = 8;

// Going by names, since this comes before any file is opened. Of Parquet only the footer is read.
void notice_long_survey(std::span<const File> files, const Notify& notify) {
  int64_t bytes = 0;
  int64_t cost = 0;
  for (const File& file : files) {
    const std::string path = fold(file.path);
    if (file.frame || path.ends_with(".parquet")) continue;
    bytes += file.size;
    cost += file.size * (has_codec_extension(path) ? kCompressedCost : 1);
  }
  if (cost <= kLongSurveyBytes) return;
  notify(fmt::format("reading {} once to count its rows, which may take a while",
                     format_bytes(bytes)));
}

// Gives every file the survey of the rank that takes it.
void share_surveys(std::span<SurveyedFile> files, Communicator& ranks) {
  if (ranks.rank().count == 1) return;
  struct Head {
    int64_t file;
    int64_t extents;
    FileSummary summary;
  };
  std::vector<Head> heads;
  std::vector<Extent> extents;
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    if (!ranks.rank().takes(i)) continue;
    const Survey& survey = files[i].survey;
    heads.push_back({i, std::ssize(survey.extents), survey.summary});
    extents.insert(extents.end(), survey.extents.begin(), survey.extents.end());
  }
  std::vector<std::vector<Head>> heads_by_rank;
  ranks.for_each<Head>(heads, [&](int /*rank*/, std::span<const Head> theirs) {
    heads_by_rank.emplace_back(theirs.begin(), theirs.end());
  });
  ranks.for_each<Extent>(extents, [&](int rank, std::span<const Extent> theirs) {
    for (const Head& head : heads_by_rank[rank]) {
      files[head.file].survey = {{theirs.begin(), theirs.begin() + head.extents}, head.summary};
      theirs = theirs.subspan(head.extents);
    }
  });
}

// Each file's share of the threads, by its size.
std::vector<int> threads_by_size(std::span<const File> files, int threads) {
  int64_t bytes = 1;
  for (const File& file : files) bytes += file.size;
  std::vector<int> shares;
  for (const File& file : files)
    shares.push_back(static_cast<int>(divide_up(threads * file.size, bytes)));
  return shares;
}

// Of the very bytes that it had before, though more may have been appended.
Survey survey_again(const SurveyedFile& file, const FileSummary& before, TextPlace from,
                    int threads, TaskPool& pool) {
  Survey survey = file.source->survey(pool, {from, before.bytes, threads});
  if (survey.summary.checksum != before.checksum) refuse_changed(file.file.name);
  return survey;
}

}  // namespace

int64_t SurveyedFile::rows() const {
  return std::ranges::fold_left(survey.extents | std::views::transform(&Extent::rows), int64_t{0},
                                std::plus());
}

InputSurvey::InputSurvey(std::span<const File> files, const Reading& reading, TaskPool& pool,
                         Communicator& ranks, const InputSurvey* earlier)
    : files_(files.size()),
      threads_(threads_by_size(files, pool.threads())),
      known_(reading.known),
      sketch_(reading.sketch),
      notify_(reading.notify),
      pool_(pool),
      ranks_(ranks) {
  notice_long_survey(files, notify_);
  parallel_for_in_order(pool, std::ssize(files), [&](int64_t i) {
    SurveyedFile& now = files_[i];
    const SurveyedFile* before = earlier != nullptr ? &earlier->files_[i] : nullptr;
    now.file = files[i];
    if (before != nullptr && !before->source) return;
    now.source = open_source(files[i], reading);
    if (before != nullptr && !now.source) refuse_changed(files[i].name);
    if (!now.source || !ranks.rank().takes(i)) return;
    if (before == nullptr) {
      now.survey = now.source->survey(pool, {.threads = threads_[i]});
    } else if (before->survey.summary.layout == now.source->layout()) {
      now.survey = before->survey;
    } else {
      now.survey = survey_again(now, before->survey.summary, {}, threads_[i], pool);
    }
    now.survey.summary.layout = now.source->layout();
  });
  share_surveys(files_, ranks);

  bool any_rows = false;
  for (const auto& [file, source, survey] : files_) {
    if (survey.extents.empty()) continue;
    any_rows = true;
    // This rank opened the file at another moment than the one that surveyed it.
    if (!source || source->layout() != survey.summary.layout) refuse_changed(file.name);
  }
  if (!any_rows) refuse_no_rows(files);
}

uint64_t InputSurvey::checksum() const {
  uint64_t checksum = 0;
  for (const SurveyedFile& file : files_)
    checksum = hash_of(checksum, file.survey.extents.empty() ? 0 : file.survey.summary.checksum);
  return checksum;
}

void InputSurvey::mark_files() {
  struct FileRun {
    size_t file;
    std::vector<Extent> extents;
  };
  std::vector<FileRun> runs;
  int64_t bytes = 0;
  for (size_t i = 0; i < files_.size(); ++i) {
    const auto& [file, source, survey] = files_[i];
    if (survey.summary.mark) continue;
    if (!file.frame) bytes += file.size;
    for (const Extent& extent : survey.extents) {
      if (extent.starts_run) runs.push_back({i});
      runs.back().extents.push_back(extent);
    }
  }
  if (runs.empty()) return;
  if (bytes * kCompressedCost > kLongSurveyBytes) {
    notify_(fmt::format("reading {} of Parquet once to hash its rows, which may take a while",
                        format_bytes(bytes)));
  }

  std::vector<uint64_t> mine(runs.size());
  parallel_for_in_order(pool_, std::ssize(runs), [&](int64_t i) {
    if (!ranks_.rank().takes(i)) return;
    for (Chunk&& chunk : files_[runs[i].file].source->read_run(runs[i].extents, every_column))
      mine[i] += sketch_->add(chunk.row_hashes());
  });
  ranks_.for_each<uint64_t>(mine, [&](int /*rank*/, std::span<const uint64_t> theirs) {
    for (size_t i = 0; i < runs.size(); ++i) {
      std::optional<uint64_t>& mark = files_[runs[i].file].survey.summary.mark;
      mark = mark.value_or(0) + theirs[i];
    }
  });
}

Contents InputSurvey::contents() {
  mark_files();
  Contents contents;
  for (const SurveyedFile& file : files_)
    contents.add_file(file.rows(), file.survey.summary.mark.value_or(0));
  return contents;
}

std::vector<Prefix> InputSurvey::known_prefixes() {
  std::vector<Prefix> prefixes(files_.size());
  const uint64_t all = contents().all;
  if (!known_) return prefixes;
  for (auto&& [prefix, file] : std::views::zip(prefixes, files_)) {
    const uint64_t mark = file.survey.summary.mark.value_or(0);
    const bool whole = known_->contains(all) || known_->contains(mark);
    prefix = whole ? Prefix{file.rows(), mark} : file.survey.summary.known;
  }
  return prefixes;
}

Contents InputSurvey::known() {
  Contents contents;
  for (const Prefix& prefix : known_prefixes()) contents.add_file(prefix.rows, prefix.mark);
  return contents;
}

std::vector<SurveyedFile> InputSurvey::unknown() {
  const std::vector<Prefix> prefixes = known_prefixes();
  std::vector<SurveyedFile> rest = files_;
  parallel_for_in_order(pool_, std::ssize(rest), [&](int64_t i) {
    SurveyedFile& file = rest[i];
    if (prefixes[i].rows == 0 || !ranks_.rank().takes(i)) return;
    // The new rows are cut anew, into the chunks that a file of their own would have.
    file.survey =
        prefixes[i].rows == file.rows()
            ? Survey()
            : survey_again(file, file.survey.summary, prefixes[i].end, threads_[i], pool_);
  });
  share_surveys(rest, ranks_);
  return rest;
}

void refuse_no_rows(std::span<const File> files) {
  if (files.size() == 1) {
    throw InputError("{} is empty: it has no rows of data. Check what wrote it", files[0].name);
  }
  throw InputError(
      "{} and the other files are empty: they have no rows of data. Check what wrote them",
      files[0].name);
}

}  // namespace spate::input
