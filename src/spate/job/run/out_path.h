// Keeps a command from writing over what it reads. Each of these throws an InputError that names
// the flag, however the paths are spelt or linked.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spate/io/model/model_reader.h"

namespace spate {

void refuse_to_write_in_data(std::string_view flag, const std::string& out,
                             const std::vector<std::string>& data);
void refuse_to_write_in_model(std::string_view flag, const std::string& out,
                              const ModelReader& model);

}  // namespace spate
