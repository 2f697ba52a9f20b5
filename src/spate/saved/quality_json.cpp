#include "spate/saved/quality_json.h"

#include "spate/report/figures.h"

namespace spate {

using Json = nlohmann::json;

namespace {

Json figures_of(const Quality& quality) {
  Json json = {{"target", quality.target}};
  for (const report::Figure& figure : report::kFigures)
    json[figure.key] = or_null(quality.*figure.value);
  if (quality.top == 0) return json;
  json["top"] = quality.top;
  for (const auto& [figure, popular] : report::kListFigures) {
    json[figure.key] = or_null(quality.*figure.value);
    if (quality.*popular) json["popular"][figure.key] = *(quality.*popular);
  }
  return json;
}

Quality figures_in(const Json& json, int64_t rows) {
  Quality quality = {.rows = rows, .target = json.value("target", "")};
  const auto read = [](const Json& from, const char* key, std::optional<double>& figure) {
    if (const Json value = from.value(key, Json()); !value.is_null()) figure = value.get<double>();
  };
  for (const report::Figure& figure : report::kFigures)
    read(json, figure.key, quality.*figure.value);
  quality.top = json.value("top", 0);
  for (const auto& [figure, popular] : report::kListFigures) {
    read(json, figure.key, quality.*figure.value);
    read(json.value("popular", Json::object()), figure.key, quality.*popular);
  }
  return quality;
}

}  // namespace

Json json_of_quality(const Quality& quality, const char* rows_key) {
  Json json = figures_of(quality);
  json[rows_key] = quality.rows;
  if (!quality.others.empty()) json["targets"].push_back(figures_of(quality));
  for (const Quality& other : quality.others) json["targets"].push_back(figures_of(other));
  return json;
}

Quality quality_in(const Json& json, const char* rows_key) {
  Quality quality = figures_in(json, json.at(rows_key));
  const Json targets = json.value("targets", Json::array());
  for (size_t i = 1; i < targets.size(); ++i)
    quality.others.push_back(figures_in(targets[i], quality.rows));
  return quality;
}

}  // namespace spate
