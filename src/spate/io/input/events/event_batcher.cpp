#include "spate/io/input/events/event_batcher.h"

#include <algorithm>
#include <bit>

#include "spate/base/random.h"
#include "spate/io/input/events/negative_sampler.h"
#include "spate/io/input/groups/group_reader.h"

namespace spate::input {
namespace {

class EventBatcher final : public GroupBatcher {
 public:
  EventBatcher(const EventLog& log, std::shared_ptr<const ItemFeatures> items,
               const EventTraining& training, const TrainingOrder& order, Part rank,
               Allocator& allocator)
      : hold_out_(log.hold_out),
        training_(training),
        only_held_out_(order.only_held_out),
        blocks_in_batch_(divide_up(order.batch_size, training.block_size)),
        block_size_(std::max<int64_t>(order.batch_size / blocks_in_batch_, 2)),
        rank_(rank),
        allocator_(allocator),
        sampler_(log.catalogue->takers(), training.negatives),
        collator_(std::move(items), Collator::need_to_train(order.with_uses), allocator) {}

  int64_t plan(std::span<const Packed> records, uint64_t seed) override {
    seed_ = seed;
    Random random(seed);
    events_.clear();
    std::vector<Piece> pieces;
    for (const Packed record : records) {
      UserHistory history = UserHistory::unpack(record);
      const int64_t held = hold_out_.count(history);
      if (only_held_out_ && held == 0) continue;
      if (!only_held_out_) history.events.resize(history.events.size() - held);
      if (!hold_out_.ordered) random.shuffle(std::span(history.events));
      cut(history.events, random, pieces);
    }
    random.shuffle(std::span(pieces));
    training_.causal ? fill_by_events(pieces) : fill_by_groups(pieces);
    return divide_up(std::ssize(block_starts_) - 1, blocks_in_batch_);
  }

  Batch batch(int64_t index) override {
    std::vector<float> weights, corrections;
    std::vector<int32_t> twins;
    const int64_t end = std::min((index + 1) * blocks_in_batch_, std::ssize(block_starts_) - 1);
    for (int64_t block = index * blocks_in_batch_; block < end; ++block) {
      if (!rank_.takes(block)) continue;
      collator_.hide_ids_by(hash_of(seed_, block, 1));
      const auto negatives = sampler_.draw(hash_of(seed_, block));
      for (int64_t i = block_starts_[block]; i < block_starts_[block + 1]; ++i) {
        const auto events = std::span(events_).subspan(pieces_[i].first, pieces_[i].count);
        collator_.add_group(events);
        for (size_t event = 0; event < events.size(); ++event) {
          const size_t predicted = event + overlap();
          weights.push_back(
              events.size() > 1 && predicted < events.size() ? events[predicted].weight : 0);
          twins.push_back(sampler_.place_of(events[event].item));
        }
      }
      corrections.resize(weights.size());
      for (const auto& [item, correction] : negatives) {
        collator_.add_item(item);
        corrections.push_back(correction);
      }
      weights.resize(corrections.size());
      twins.resize(corrections.size(), -1);
      collator_.end_block();
    }
    Batch batch = collator_.finish();
    batch.inputs.weights = Tensor::of(allocator_, weights);
    batch.inputs.twins = Tensor::of(allocator_, twins);
    batch.inputs.corrections = Tensor::of(allocator_, corrections);
    return batch;
  }

 private:
  // Some events in a row, of one user.
  struct Piece {
    int64_t first, count;
  };

  // The last event of a causal piece predicts nothing there, so the next piece starts with it.
  int64_t overlap() const { return training_.causal ? 1 : 0; }

  // A long history is cut in other places each pass.
  void cut(std::span<const UserEvent> history, Random& random, std::vector<Piece>& pieces) {
    if (history.size() < 2) return;
    const int64_t first = std::ssize(events_);
    events_.insert(events_.end(), history.begin(), history.end());
    const int64_t predicted = std::ssize(history) - overlap();
    const int64_t most = training_.max_history;
    const int64_t even = divide_up(predicted, divide_up(predicted, most));
    const bool shifts = hold_out_.ordered && predicted > most;
    int64_t length = shifts ? 1 + static_cast<int64_t>(random.below(most)) : even;
    for (int64_t done = 0; done < predicted; done += length, length = shifts ? most : even)
      pieces.push_back({first + done, std::min(length, predicted - done) + overlap()});
  }

  // Products of one shape are fastest, so blocks have equally many queries. Here each group has
  // one.
  void fill_by_groups(std::span<const Piece> pieces) {
    pieces_.assign(pieces.begin(), pieces.end());
    block_starts_.clear();
    const int64_t fitting =
        block_size_ * std::ssize(pieces) / std::max<int64_t>(std::ssize(events_), 1);
    const auto groups = static_cast<int64_t>(std::bit_floor<uint64_t>(fitting * 3 / 2 + 1));
    for (int64_t first = 0; first < std::ssize(pieces); first += groups)
      block_starts_.push_back(first);
    block_starts_.push_back(std::ssize(pieces));
  }

  // Here each event has, and a piece that does not fit is cut again.
  void fill_by_events(std::span<const Piece> pieces) {
    pieces_.clear();
    block_starts_.clear();
    int64_t room = 0;
    for (Piece rest : pieces) {
      while (rest.count > overlap()) {
        if (room == 0) {
          block_starts_.push_back(std::ssize(pieces_));
          room = block_size_;
        }
        const int64_t count = std::min(rest.count, room);
        pieces_.push_back({rest.first, count});
        room -= count;
        rest = {rest.first + count - overlap(), rest.count - count + overlap()};
      }
    }
    block_starts_.push_back(std::ssize(pieces_));
  }

  const EventHoldOut hold_out_;
  const EventTraining training_;
  const bool only_held_out_;
  const int64_t blocks_in_batch_;
  const int64_t block_size_;  // in events
  const Part rank_;
  Allocator& allocator_;
  NegativeSampler sampler_;
  EventCollator collator_;

  // Of the window.
  uint64_t seed_ = 0;
  std::vector<UserEvent> events_;
  std::vector<Piece> pieces_;
  std::vector<int64_t> block_starts_;  // among the pieces, and their end
};

}  // namespace

std::unique_ptr<Reader> event_reader(const EventLog& log, std::shared_ptr<const ItemFeatures> items,
                                     const EventTraining& training, const TrainingOrder& order,
                                     Part rank, Allocator& allocator, std::stop_token stop) {
  return std::make_unique<GroupReader>(
      log.histories,
      std::make_unique<EventBatcher>(log, std::move(items), training, order, rank, allocator),
      order.seed, /*shuffle=*/true, std::move(stop));
}

}  // namespace spate::input
