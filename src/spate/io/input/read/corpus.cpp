#include "spate/io/input/read/corpus.h"

#include <algorithm>
#include <numeric>

#include "spate/base/error.h"
#include "spate/io/input/read/column_filter.h"

namespace spate::input {

Corpus::Corpus(std::vector<File> files, Reading plain, TaskPool& pool, Communicator& ranks,
               Tracer* tracer)
    : files_(std::move(files)),
      plain_(std::move(plain)),
      pool_(pool),
      ranks_(ranks),
      tracer_(tracer) {
  if (ranks.rank().count == 1) return;
  if (!can_reread()) {
    throw InputError(
        "each rank reads its own part of the input, which a pipe does not allow. Save it to a "
        "file");
  }
  std::vector<std::string> listing;
  listing.reserve(files_.size());
  for (const File& file : files_)
    listing.push_back(fmt::format("{} of {} bytes", file.name, file.size));
  ranks.require_same(listing, "Put the input where all of them see the same files.");
}

bool Corpus::can_reread() const { return std::ranges::none_of(files_, &File::is_pipe); }

Reading Corpus::reading_for(const Schema* schema) const {
  Reading reading = plain_;
  if (!is_stored(schema)) return reading;
  reading.options.no_header = plain_.options.no_header || schema->no_header;
  reading.trained = *schema;
  return reading;
}

InputSurvey& Corpus::survey(const Schema* schema) {
  const bool stored = is_stored(schema);
  if (survey_ && (stored ? *schema == surveyed_with_ : !surveyed_with_)) return *survey_;
  const Span span(tracer_, "survey");
  survey_ =
      std::make_unique<InputSurvey>(files_, reading_for(schema), pool_, ranks_, survey_.get());
  surveyed_with_ = stored ? std::optional(*schema) : std::nullopt;
  build_catalog();
  return *survey_;
}

// Whether the first line is a row may be known to the stored schema alone.
InputSurvey& Corpus::survey_for_marks() {
  if (surveyed_with_) return *survey_;
  return survey(continued_ ? &*continued_ : nullptr);
}

void Corpus::build_catalog() {
  catalog_ = std::make_shared<Catalog>(leaves_out_known_ ? survey_->unknown() : survey_->files());
}

const std::shared_ptr<const Catalog>& Corpus::catalog(const Schema* schema) {
  survey(schema);
  if (catalog_->rows() > 0) return catalog_;
  throw InputError("the model has been trained on every row of {}{}. Give it new input",
                   files_.front().name, files_.size() > 1 ? " and the other files" : "");
}

OnceOnly& Corpus::hashed_pipe(const Schema* schema) {
  if (!pipe_)
    pipe_.emplace(stream_files(files_, reading_for(schema), every_column), plain_.sketch.get());
  return *pipe_;
}

std::vector<Chunk> Corpus::sample(const Schema* schema, const ColumnFilter& columns,
                                  SampleSize size) {
  return can_reread() ? catalog(schema)->sample(columns, size, pool_)
                      : hashed_pipe(schema).sample();
}

ChunkStream Corpus::in_order(const Schema* schema, const ColumnFilter& columns, int64_t window_rows,
                             const CacheShelf& cache) {
  if (!survey_) {
    if (!can_reread()) hashed_pipe(schema);
    return streamed(reading_for(schema), columns, window_rows);
  }
  // The windows are those of a stream, so a survey does not change the batches.
  return [=, all = catalog(schema)](int64_t /*pass*/, int64_t window) {
    std::vector<int64_t> chunks(all->entries().size());
    std::ranges::iota(chunks, 0);
    return in_windows(all->read(plan_visits(all->entries(), chunks, all->rows()), columns, cache),
                      window_rows, window);
  };
}

ChunkStream Corpus::streamed(const Reading& reading, const ColumnFilter& columns,
                             int64_t window_rows) {
  return [=, this](int64_t /*pass*/, int64_t window) {
    if (can_reread())
      return in_windows(stream_files(files_, reading, columns), window_rows, window);
    if (!pipe_) pipe_.emplace(stream_files(files_, reading, columns), nullptr);
    return in_windows(pipe_->take(), window_rows, window);
  };
}

uint64_t Corpus::fingerprint() {
  if (!can_reread()) return 0;
  return (survey_ ? *survey_ : survey(nullptr)).checksum();
}

std::optional<int64_t> Corpus::rows() const {
  return catalog_ ? std::optional(catalog_->rows()) : std::nullopt;
}

void Corpus::look_for(std::set<uint64_t> marks) {
  ensure(!survey_, "marks are looked for by the survey, which has been made");
  plain_.known = marks.empty() ? nullptr : std::make_shared<const MarkSet>(std::move(marks));
}

std::optional<Contents> Corpus::contents() {
  if (!can_reread()) return pipe_ ? pipe_->contents() : std::nullopt;
  InputSurvey& all = survey_for_marks();
  const Span span(tracer_, "hash the rows");
  return all.contents();
}

const RowSketch& Corpus::sketch() {
  RowSketch& sketch = *plain_.sketch;
  if (contents() && !std::exchange(sketch_is_shared_, true)) {
    ranks_.for_each<uint64_t>(sketch.least(), [&](int /*rank*/, std::span<const uint64_t> theirs) {
      sketch.add(theirs);
    });
  }
  return sketch;
}

Contents Corpus::known() {
  const std::optional<Contents> all = contents();
  if (!all || !plain_.known) return {};
  if (can_reread()) return survey_->known();
  const auto is_known = [&](uint64_t mark) { return plain_.known->contains(mark); };
  return is_known(all->all) || std::ranges::all_of(all->files, is_known) ? *all : Contents();
}

bool Corpus::leave_out_known() {
  if (!can_reread() || leaves_out_known_ || known().rows == 0) return false;
  leaves_out_known_ = true;
  build_catalog();
  return true;
}

}  // namespace spate::input
