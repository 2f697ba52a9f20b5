#include "spate/assess/id_sample.h"

#include <ranges>
#include <unordered_map>

namespace spate {

IdSample::IdSample(Reader& rows, const Schema& schema) : fields(schema.fields()) {
  std::vector<std::unordered_map<uint64_t, int32_t>> numbers(fields.size());
  rows.start({});
  while (const std::optional<Batch> batch = rows.next()) {
    const auto keys = batch->keys.keys.host<const uint64_t>();
    const auto positions = batch->inputs.ids.index.values.host<const int32_t>();
    const auto offsets = batch->inputs.ids.index.offsets.host<const int32_t>();
    for (int64_t row = 0, cell = 0; row < batch->rows; ++row) {
      labels.push_back(batch->inputs.labels.host<const float>()[row * schema.targets.size()]);
      for (auto&& [field, known] : std::views::zip(fields, numbers)) {
        const uint64_t key = keys[positions[offsets.empty() ? cell : offsets[cell]]];
        const auto [found, is_new] = known.try_emplace(key, field.distinct);
        field.ids.push_back(found->second);
        field.distinct += is_new ? 1 : 0;
        ++cell;
      }
    }
  }
}

}  // namespace spate
