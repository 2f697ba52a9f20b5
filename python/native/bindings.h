// The parts of the extension spate._core. They carry values across, and decide nothing: the package
// round it gives them their Python form.

#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "spate/base/escape.h"

namespace spate::python {

namespace nb = nanobind;

void bind_settings(nb::module_& module);
void bind_watcher(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_model(nb::module_& module);
void bind_parts(nb::module_& module);

// A message may quote a path or a user's file, which need be neither UTF-8 nor fit to print.
inline nb::str text_of(std::string_view message) {
  return nb::str(escape_controls(message).c_str());
}

inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace spate::python
