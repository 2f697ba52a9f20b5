#include "spate/device/device.h"

#include <fmt/format.h>

namespace spate {

std::string format_as(Place place) {
  if (place.kind == Place::Kind::kDevice) return fmt::format("device {}", place.index);
  return place.kind == Place::Kind::kHost ? "host" : "pinned";
}

}  // namespace spate
