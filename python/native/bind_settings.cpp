// Options, and the tables that stand in for files.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "python/native/bindings.h"
#include "python/native/job_thread.h"
#include "spate/config/settings.h"
#include "spate/io/input/frame.h"

namespace spate::python {
namespace {

using namespace nb::literals;

Settings::Items items_of(const std::vector<nb::bytes>& words) {
  Settings::Items items(words.size());
  std::ranges::transform(words, items.begin(), string_of);
  return items;
}

// By name, each option's group and whether it has a default of its own.
std::map<std::string, std::pair<std::string, bool>> options_of(Command command) {
  Options defaults;
  std::map<std::string, std::pair<std::string, bool>> found;
  for (const Option& option : declare(defaults)) {
    if ((option.commands & command) == 0) continue;
    found.try_emplace(std::string(option.name), option.group, !option.text().empty());
  }
  return found;
}

void give_frame(Settings& settings, const std::string& name, const nb::object& capsule) {
  void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw nb::python_error();
  JobThread thread;
  thread.run([&] {
    settings.give_frame(
        name, gather_frame(*static_cast<ArrowArrayStream*>(stream), name, thread.stop_token()));
  });
}

}  // namespace

void bind_settings(nb::module_& module) {
  nb::enum_<Command>(module, "Command")
      .value("TRAIN", kTrain)
      .value("EVAL", kEval)
      .value("PREDICT", kPredict)
      .value("RECOMMEND", kRecommend)
      .value("INSPECT", kInspect)
      .value("EXPORT", kExport)
      .value("ROLLBACK", kRollback)
      .value("SERVE", kServe);
  module.def("options", options_of, "command"_a);

  nb::class_<Settings>(module, "Settings")
      .def(nb::init<Command>(), "command"_a)
      .def(
          "set",
          [](Settings& settings, const std::string& name, const std::vector<nb::bytes>& items) {
            settings.set(name, items_of(items));
          },
          "name"_a, "items"_a)
      .def(
          "set_typed",
          [](Settings& settings, const std::string& name, const nb::bytes& word) {
            settings.set_typed(name, {string_of(word)});
          },
          "name"_a, "word"_a)
      .def(
          "fill_from_file",
          [](Settings& settings, Command command, const nb::bytes& path) {
            settings.fill_from(Settings::from_toml(command, string_of(path)));
          },
          "command"_a, "path"_a)
      .def(
          "has",
          [](const Settings& settings, const std::string& name) { return settings.has(name); },
          "name"_a)
      .def("out",
           [](const Settings& settings) { return std::filesystem::path(settings.options().out); })
      .def("peer_timeout", [](const Settings& settings) { return settings.options().peer_timeout; })
      .def("give_frame", give_frame, "name"_a, "stream"_a);
}

}  // namespace spate::python
