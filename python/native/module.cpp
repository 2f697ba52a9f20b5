// The extension's entry, and how its errors become Python's.

#include <filesystem>

#include "python/native/bindings.h"
#include "python/native/fork.h"
#include "spate/base/error.h"
#include "spate/io/input/options.h"
#include "spate/job/commands.h"

namespace spate::python {
namespace {

const char* class_of(const Error& error) {
  if (dynamic_cast<const InputError*>(&error) != nullptr) return "InputError";
  if (dynamic_cast<const IoError*>(&error) != nullptr) return "IoError";
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) return "OutOfMemory";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const PeerError*>(&error) != nullptr) return "PeerError";
  if (dynamic_cast<const Diverged*>(&error) != nullptr) return "Diverged";
  if (dynamic_cast<const Rejected*>(&error) != nullptr) return "Rejected";
  return "Error";
}

void raise_in_python(const char* name, const std::exception& error) {
  const nb::object type = nb::module_::import_("spate._errors").attr(name);
  PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_in_python(class_of(error), error);
  } catch (const std::filesystem::filesystem_error& error) {
    raise_in_python("IoError", error);
  }
}

}  // namespace
}  // namespace spate::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own
  using namespace spate::python;
  // Python does not promise to destroy what is alive at exit, such as a traceback's frames.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  if constexpr (SPATE_BUNDLED) spate::own_process();
  watch_forks();
  module.attr("version") = SPATE_VERSION;
  module.def("close_s3", spate::close_s3);
  bind_settings(module);
  bind_watcher(module);
  bind_commands(module);
  bind_model(module);
  bind_parts(module);
}
