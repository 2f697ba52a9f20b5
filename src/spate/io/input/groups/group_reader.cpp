#include "spate/io/input/groups/group_reader.h"

#include <numeric>

#include "spate/base/random.h"

namespace spate::input {

void GroupReader::start(Position from) {
  position_ = from;
  batches_.reset();
  pages_.resize(groups_->pages());
  std::ranges::iota(pages_, 0);
  if (shuffle_) Random(hash_of(seed_, from.pass)).shuffle(std::span(pages_));
}

int64_t GroupReader::windows() const {
  constexpr int64_t kMostPages = 16 * kMiB / RecordFile::kPageBytes;
  return divide_up(groups_->pages(), kMostPages);
}

void GroupReader::load_window() {
  const auto first_of = [&](int64_t window) { return groups_->pages() * window / windows(); };
  window_.clear();
  for (int64_t i = first_of(position_.window); i < first_of(position_.window + 1); ++i)
    groups_->read(pages_[i], window_);
  batches_ = batcher_->plan(records_in(window_), hash_of(seed_, position_.pass, position_.window));
}

std::optional<Batch> GroupReader::next() {
  for (;; position_ = {position_.pass, position_.window + 1}, batches_.reset()) {
    throw_if_stopped(stop_);
    if (position_.window >= windows()) return std::nullopt;
    if (!batches_) load_window();
    if (position_.batches < *batches_) break;
  }
  Batch batch = batcher_->batch(position_.batches++);
  batch.next =
      position_.batches < *batches_ ? position_ : Position{position_.pass, position_.window + 1};
  const double share = static_cast<double>(position_.batches) / static_cast<double>(*batches_);
  batch.progress = (static_cast<double>(position_.window) + share) / static_cast<double>(windows());
  return batch;
}

}  // namespace spate::input
