#include "spate/io/input/groups/external_sort.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <tuple>

namespace spate::input {

class ExternalSort::RunCursor {
 public:
  RunCursor(const RecordFile& file, int64_t first, int64_t end)
      : file_(file), page_(first), end_(end) {}

  // Moves to its next record, if it has one.
  bool advance() {
    if (rest_.done()) {
      if (page_ == end_) return false;
      bytes_.clear();
      file_.read(page_++, bytes_);
      rest_ = Unpacker(bytes_);
    }
    Unpacker both(rest_.get_run());
    key = both.get<SortKey>();
    record = both.rest();
    return true;
  }

  SortKey key;
  Packed record;

 private:
  const RecordFile& file_;
  int64_t page_, end_;
  std::vector<std::byte> bytes_;
  Unpacker rest_{{}};
};

void ExternalSort::add(const SortKey& key, Packed record) {
  waiting_.push_back({key, records_.bytes().size()});
  if (records_.put_run(record).bytes().size() + waiting_.size() * sizeof(Waiting) >= run_bytes_)
    spill();
}

void ExternalSort::sort_run(FunctionRef<void(const SortKey&, Packed)> visit) {
  throw_if_stopped(stop_);
  std::ranges::sort(waiting_, {}, [](const Waiting& one) { return std::tie(one.key, one.start); });
  for (const auto& [key, start] : waiting_)
    visit(key, Unpacker(records_.bytes().subspan(start)).get_run());
  waiting_.clear();
  records_.clear();
}

void ExternalSort::spill() {
  if (!runs_) runs_.emplace();
  Packer both;
  sort_run([&](const SortKey& key, Packed record) {
    runs_->add(both.clear().put(key).append(record).bytes());
  });
  runs_->flush();
  run_ends_.push_back(runs_->pages());
}

void ExternalSort::drain(FunctionRef<void(const SortKey&, Packed)> visit) {
  runs_ ? spill() : sort_run(visit);
  waiting_ = std::vector<Waiting>();
  records_ = Packer();

  std::deque<RunCursor> cursors;
  const auto is_later = [&](size_t a, size_t b) {
    return std::tie(cursors[a].key, a) > std::tie(cursors[b].key, b);
  };
  std::priority_queue<size_t, std::vector<size_t>, decltype(is_later)> next(is_later);
  for (int64_t first = 0; const int64_t end : run_ends_) {
    if (cursors.emplace_back(*runs_, std::exchange(first, end), end).advance())
      next.push(cursors.size() - 1);
  }
  while (!next.empty()) {
    throw_if_stopped(stop_);
    const size_t run = next.top();
    next.pop();
    visit(cursors[run].key, cursors[run].record);
    if (cursors[run].advance()) next.push(run);
  }
  runs_.reset();
}

}  // namespace spate::input
