#include "spate/retrieval/retriever.h"

#include <algorithm>
#include <ranges>

#include "spate/io/input/limits.h"
#include "spate/retrieval/list_meter.h"

namespace spate {
namespace {

using input::UserEvent;
using input::UserHistory;

constexpr int64_t kRowsInABlock = 512;
constexpr int64_t kRowsInABatch = 16 * kRowsInABlock;

// Batches that a function fills, by their numbers.
class FilledBatches final : public Reader {
 public:
  using Fill = FunctionRef<void(int64_t, input::EventCollator&)>;

  FilledBatches(int64_t count, Fill fill, input::EventCollator collator)
      : count_(count), fill_(fill), collator_(std::move(collator)) {}

  void start(Position /*from*/) override { next_ = 0; }
  std::optional<Batch> next() override {
    if (next_ == count_) return std::nullopt;
    fill_(next_++, collator_);
    return collator_.finish();
  }

 private:
  int64_t count_;
  int64_t next_ = 0;
  Fill fill_;
  input::EventCollator collator_;
};

bool is_known(const UserEvent& event) { return event.item != input::Catalogue::kUnknown; }

std::vector<int32_t> excluded_for(const UserHistory& user, bool repeats) {
  return repeats ? std::vector<int32_t>() : user.taken();
}

}  // namespace

Retriever::Retriever(const Schema& schema, const Architecture& architecture, Forward forward,
                     Allocator& allocator, TaskPool& pool, std::stop_token stop, Tracer* tracer)
    : items_(std::make_shared<input::ItemFeatures>(schema, allocator)),
      dim_(architecture.dim),
      max_history_(schema.events->time.empty() ? input::kMaxUserEvents
                                               : architecture.towers->max_history),
      forward_(std::move(forward)),
      allocator_(allocator),
      stop_(std::move(stop)),
      tracer_(tracer),
      index_(dim_, allocator, pool) {}

void Retriever::score(int64_t batches, FunctionRef<void(int64_t, input::EventCollator&)> fill,
                      OnOutputs on_outputs) const {
  FilledBatches source(batches, fill, {items_, input::Collator::Need::kKeys, allocator_});
  forward_(source, on_outputs);
}

ItemIndex& Retriever::index_items() {
  const int64_t items = items_->catalogue().size();
  const auto fill = [&](int64_t batch, input::EventCollator& rows) {
    const int64_t end = std::min(items, (batch + 1) * kRowsInABatch);
    for (int64_t item = batch * kRowsInABatch; item < end; ++item) {
      rows.add_item(static_cast<int32_t>(item));
      if (rows.rows_in_block() == kRowsInABlock) rows.end_block();
    }
  };
  index_.clear();
  score(divide_up(items, kRowsInABatch), fill,
        [&](const Batch& /*batch*/, std::span<const float> vectors) { index_.add(vectors); });
  return index_;
}

std::vector<float> Retriever::user_vectors(Users users) const {
  std::vector<size_t> known;
  std::vector<std::vector<UserEvent>> histories;
  std::vector<size_t> starts;  // of each batch's, and their end
  for (int64_t room = 0; const auto& [i, user] : std::views::enumerate(users)) {
    auto events = user.events | std::views::filter(is_known) | std::ranges::to<std::vector>();
    if (events.empty()) continue;
    events.erase(events.begin(), events.end() - std::min(std::ssize(events), max_history_));
    if (room <= 0) {
      starts.push_back(known.size());
      room = kRowsInABatch;
    }
    room -= std::ssize(events);
    known.push_back(i);
    histories.push_back(std::move(events));
  }
  starts.push_back(known.size());

  const auto fill = [&](int64_t batch, input::EventCollator& rows) {
    for (size_t i = starts[batch]; i < starts[batch + 1]; ++i) {
      rows.add_group(histories[i]);
      if (rows.rows_in_block() >= kRowsInABlock) rows.end_block();
    }
  };
  std::vector<float> vectors(users.size() * dim_);
  auto next = known.begin();
  score(std::ssize(starts) - 1, fill, [&](const Batch& batch, std::span<const float> outputs) {
    for (int64_t end = 0; const int32_t events : batch.groups) {
      end += events;
      std::ranges::copy(outputs.subspan((end - 1) * dim_, dim_), &vectors[*next++ * dim_]);
    }
  });
  return vectors;
}

std::vector<ItemList> Retriever::lists(Users users, const PopularItems& popular, int64_t top,
                                       bool repeats) const {
  const std::vector<float> vectors = user_vectors(users);
  std::vector<std::vector<int32_t>> excluded;
  for (const UserHistory& user : users) excluded.push_back(excluded_for(user, repeats));
  const Span span(tracer_, "search the items");
  std::vector<ItemList> found = index_.search(vectors, excluded, top, stop_);
  for (auto&& [list, user] : std::views::zip(found, users)) {
    if (!has_known_item(user)) list = popular.list({}, top);
  }
  return found;
}

Quality Retriever::measure(const input::HeldOutUsers& held_out, int64_t top, Communicator& ranks) {
  if (held_out.users == 0) return {};
  index_items();
  const PopularItems popular(held_out.takers);
  ListMeter of_model(items_->catalogue().size(), top);
  ListMeter of_popular = of_model;
  for_each_user_chunk(*held_out.histories, top, [&](Users all) {
    const auto users = all | std::views::drop(ranks.rank().index) |
                       std::views::stride(ranks.rank().count) | std::ranges::to<std::vector>();
    const std::vector<ItemList> found = lists(users, popular, top, held_out.repeats);
    for (const auto& [list, user] : std::views::zip(found, users)) {
      of_model.add(list, user.later);
      of_popular.add(popular.list(excluded_for(user, held_out.repeats), top), user.later);
    }
  });
  const ListMeter::Figures own = of_model.finish(ranks);
  const ListMeter::Figures theirs = of_popular.finish(ranks);
  return {.rows = held_out.users,
          .top = top,
          .ndcg = own.ndcg,
          .recall = own.recall,
          .coverage = own.coverage,
          .popular_ndcg = theirs.ndcg,
          .popular_recall = theirs.recall,
          .popular_coverage = theirs.coverage};
}

bool has_known_item(const UserHistory& user) { return std::ranges::any_of(user.events, is_known); }

void for_each_user_chunk(const input::RecordFile& histories, int64_t top,
                         FunctionRef<void(Retriever::Users)> visit) {
  constexpr size_t kMostBytes = 4 * kMiB;
  const auto most_users = static_cast<size_t>(std::clamp<int64_t>((1 << 20) / top, 128, 8192));
  std::vector<std::byte> bytes;
  for (int64_t page = 0; page < histories.pages(); bytes.clear()) {
    while (page < histories.pages() && bytes.size() < kMostBytes) histories.read(page++, bytes);
    const std::vector<input::Packed> records = input::records_in(bytes);
    for (const auto chunk : records | std::views::chunk(most_users))
      visit(chunk | std::views::transform(UserHistory::unpack) | std::ranges::to<std::vector>());
  }
}

}  // namespace spate
