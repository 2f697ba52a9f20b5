// The command line, made from the declarations of the options.

#pragma once

#include <optional>
#include <span>
#include <string>

#include "spate/config/settings.h"

namespace spate::cli {

struct Request {
  Command command;
  std::string model;  // for the commands that take one
  Settings settings;
  bool json = false;
};

// Nothing if it has printed help or the version instead. Throws InputError for bad usage.
std::optional<Request> parse_arguments(std::span<char*> arguments);

}  // namespace spate::cli
