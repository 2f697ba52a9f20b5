#include "spate/serve/predictor.h"

#include <ranges>

#include "spate/serve/model_slot.h"

namespace spate {

Predictor::Predictor(const std::string& folder, int threads)
    : slot_(std::make_unique<serving::ModelSlot>(folder, threads)) {
  refresh();
}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

bool Predictor::refresh() {
  return slot_->take_up(ModelReader(slot_->folder())) != serving::ModelSlot::Change::kNone;
}

std::string Predictor::digest() const { return slot_->current()->digest(); }

std::vector<std::string> Predictor::columns() const { return slot_->current()->columns(); }

std::vector<std::string> Predictor::targets() const {
  return slot_->current()->schema().targets | std::views::transform(&Target::name) |
         std::ranges::to<std::vector>();
}

std::vector<float> Predictor::score(std::span<const Column> rows) const {
  const auto model = slot_->current();
  return model->score(model->records(rows));
}

std::vector<float> Predictor::score(const input::Records& rows) const {
  return slot_->current()->score(rows);
}

Recommendations Predictor::recommend(std::span<const Column> events, int64_t top,
                                     bool repeat) const {
  const auto model = slot_->current();
  serving::ColumnRecords records = model->records(events);
  return model->recommend(records, top, repeat);
}

GraphInputs Predictor::encode(std::span<const Column> rows) const {
  const auto model = slot_->current();
  return model->graph_inputs(model->records(rows));
}

GraphInputs Predictor::encode(const input::Records& rows) const {
  return slot_->current()->graph_inputs(rows);
}

int64_t Predictor::dim() const { return slot_->current()->dim(); }

std::vector<float> Predictor::embeddings(std::string_view column,
                                         std::span<const std::string_view> ids) const {
  return slot_->current()->embeddings(column, ids);
}

}  // namespace spate
