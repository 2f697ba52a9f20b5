// Takes the values of cells out of a message. The terminal may show them, but a model's folder is
// copied to people who may not see the data.

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace spate {

// Replaces whatever quote() put in the message with "...", unless it names a column: it follows the
// word "column", or is one of `columns`. Any value may be an ID, as in a row whose cells are
// shifted.
std::string redact_values(std::string_view message, std::span<const std::string> columns = {});

}  // namespace spate
