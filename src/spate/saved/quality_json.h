// A model's figures as JSON, both in results and in what it records about itself.

#pragma once

#include <nlohmann/json.hpp>

#include "spate/objectives/metrics.h"

namespace spate {

template <class T>
nlohmann::json or_null(const std::optional<T>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

// The first target's figures and, if there are several, all of theirs.
nlohmann::json json_of_quality(const Quality& quality, const char* rows_key);
Quality quality_in(const nlohmann::json& json, const char* rows_key);

}  // namespace spate
