#include "spate/io/onnx/metadata.h"

#include <nlohmann/json.hpp>

namespace spate::exporting {

std::string describe_graph(const Schema& schema, const input::GraphLayout& layout,
                           const std::string& digest) {
  using Json = nlohmann::json;
  Json keys = Json::array();
  for (const auto& [column, field] : layout.cells) {
    keys.push_back({{"column", column->name},
                    {"kind", format_as(column->kind)},
                    {"namespace", field.space},
                    {"seed", fmt::format("{:016x}", field.seed)},  // too large for a JSON number
                    {"spelling", format_as(column->spelling)},
                    {"is_list", column->is_list()},
                    {"separator", column->separator},
                    {"weight_separator", column->weight_separator}});
  }
  Json numbers = Json::array();
  for (const auto* values : {&layout.numbers, &layout.times}) {
    for (const auto& [column, item, fields] : *values) {
      numbers.push_back({{"column", column->name},
                         {"kind", values == &layout.times ? "time" : "number"},
                         {"item", item},
                         {"spelling", format_as(column->spelling)},
                         {"is_list", column->is_list()},
                         {"separator", column->separator}});
    }
  }
  Json scores = Json::array();
  for (const Target& target : schema.targets) {
    scores.push_back(
        {{"column", target.name}, {"kind", target.is_regression() ? "amount" : "label"}});
  }
  const Json all = {
      {"version", 1}, {"digest", digest}, {"keys", keys}, {"numbers", numbers}, {"scores", scores}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace spate::exporting
