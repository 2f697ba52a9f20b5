#include "spate/serve/model_slot.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "spate/base/error.h"

namespace spate::serving {
namespace {

int checked_threads(int threads) {
  if (threads < 1) throw InputError("a Predictor needs at least one thread, not {}.", threads);
  return threads;
}

}  // namespace

ModelSlot::Origin::Origin(const ModelReader& saved)
    : snapshot(saved.snapshot()),
      schema(saved.description().value("schema", nlohmann::json()).dump()),
      side_tables(
          saved.side_table_file().transform([](const ModelFile& file) { return file.checksum; })),
      writer(saved.run_state().is_object() ? saved.run_state().value("writer", "") : "") {}

// A writer may put one layer in place of its last few, and that has all their changes.
std::optional<size_t> ModelSlot::Origin::first_new_layer(const Origin& later) const {
  const std::vector<Layer>& own = snapshot.layers;
  const auto common = std::ranges::mismatch(own, later.snapshot.layers).in1;
  const bool follows =
      common == own.end() || (later.writer == writer && later.snapshot.step >= snapshot.step);
  if (later.writer.empty() || common == own.begin() || !follows || later.schema != schema ||
      later.side_tables != side_tables)
    return std::nullopt;
  return common - own.begin();
}

ModelSlot::ModelSlot(std::string folder, int threads)
    : folder_(std::move(folder)), engine_(checked_threads(threads)) {}

std::shared_ptr<const ServedModel> ModelSlot::current() const {
  const std::scoped_lock lock(mutex_);
  return lent_;
}

ModelSlot::Change ModelSlot::take_up(const ModelReader& saved, const std::stop_token& stop) {
  const std::scoped_lock lock(changing_);
  Origin origin(saved);
  if (origin_ && origin_->snapshot.dense == origin.snapshot.dense) return Change::kNone;
  const std::optional<size_t> first = origin_ ? origin_->first_new_layer(origin) : std::nullopt;
  replace(first ? std::make_unique<ServedModel>(*model_, saved, *first, stop)
                : std::make_unique<ServedModel>(engine_, saved, folder_, model_.get(), stop));
  origin_.reset();  // a table that is left half settled can take no update
  model_->settle();
  origin_ = std::move(origin);
  return first ? Change::kUpdated : Change::kLoaded;
}

// The old model is freed here, where no request waits for that.
void ModelSlot::replace(std::unique_ptr<ServedModel> model) {
  std::shared_ptr<const ServedModel> lent(model.get(), [this](const ServedModel* last) {
    const std::scoped_lock lock(mutex_);
    unused_ = last;
    let_go_.notify_one();
  });
  std::swap(model_, model);
  {
    const std::scoped_lock lock(mutex_);
    std::swap(lent_, lent);
    unused_ = nullptr;
  }
  lent.reset();
  std::unique_lock lock(mutex_);
  let_go_.wait(lock, [&] { return unused_ == model.get(); });
}

}  // namespace spate::serving
