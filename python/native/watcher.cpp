#include "python/native/watcher.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "cli/console.h"
#include "python/native/arrays.h"
#include "spate/base/error.h"

namespace spate::python {
namespace {

using namespace nb::literals;

// What a callback is given. It may be kept, but its scope goes when the callback returns.
struct SeenStep {
  Progress progress;
  const StepScope* scope;

  const StepScope& open_scope() const {
    if (scope != nullptr) return *scope;
    throw InputError(
        "a step's values can be fetched only during its callback, and not with --mode async.");
  }
};

class Watcher final : public Observer {
 public:
  Watcher(const Callbacks& callbacks, JobThread& thread) : callbacks_(callbacks), thread_(thread) {
    if (!callbacks.write.is_none()) console_.emplace(thread.stop_token(), screen());
  }

  std::stop_token stop_token() const override { return thread_.stop_token(); }
  bool wants_scopes() const override { return !callbacks_.on_step.is_none(); }

  // The last words of a job that is stopped say how to resume it.
  void notice(std::string_view sentence) override {
    if (!callbacks_.resumable && stop_token().stop_requested()) return;
    if (console_) return console_->notice(sentence);
    thread_.in_python([&] { callbacks_.warn(text_of(sentence)); });
  }

  void training_starts(const Outlook& outlook) override {
    if (console_) console_->training_starts(outlook);
  }

  void step_done(const Progress& progress, const StepScope* scope) override {
    if (console_) console_->step_done(progress, scope);
    if (callbacks_.on_step.is_none()) return;
    thread_.in_python([&] {
      if (!stop_token().stop_requested()) call_back({progress, scope});
    });
  }

  void pass_done(const PassResult& result) override {
    if (console_) console_->pass_done(result);
  }

  void status(std::string_view line) override {
    if (console_) console_->status(line);
  }

  void rows_done(int64_t rows, double share) override {
    if (console_) console_->rows_done(rows, share);
  }

 private:
  // A notebook knows a carriage return, but no escape that erases.
  cli::Screen screen() {
    cli::Screen screen = {.write = [this](std::string_view text) {
      thread_.in_python([&] { callbacks_.write(nb::str(text.data(), text.size())); });
    }};
    if (const size_t columns = callbacks_.columns; columns > 0) {
      screen.columns = [columns] { return columns; };
      screen.erase_line = '\r' + std::string(columns - 1, ' ') + '\r';
    }
    return screen;
  }

  void call_back(SeenStep step) const {
    const nb::object given = nb::cast(step, nb::rv_policy::copy);
    const auto close = [](SeenStep* seen) { seen->scope = nullptr; };
    const std::unique_ptr<SeenStep, decltype(close)> closing(nb::inst_ptr<SeenStep>(given));
    callbacks_.on_step(given);
  }

  const Callbacks& callbacks_;
  JobThread& thread_;
  std::optional<cli::Console> console_;
};

}  // namespace

void watch(const Callbacks& callbacks, FunctionRef<void(Observer&)> job) {
  JobThread thread;
  thread.run([&] {
    Watcher watcher(callbacks, thread);
    job(watcher);
  });
}

void bind_watcher(nb::module_& module) {
  nb::class_<SeenStep>(module, "Step", "A training step that has just finished.")
      .def_prop_ro(
          "epoch", [](const SeenStep& step) { return step.progress.pass + 1; },
          "The pass that it is of, from 1.")
      .def_prop_ro(
          "rows", [](const SeenStep& step) { return step.progress.rows; },
          "How many rows have been trained on, over all passes.")
      .def_prop_ro(
          "share", [](const SeenStep& step) { return step.progress.share; },
          "How much of the pass is done, or 0 if that is unknown.")
      .def_prop_ro(
          "loss", [](const SeenStep& step) { return step.progress.loss; },
          "The mean loss of the pass so far.")
      .def_prop_ro(
          "names", [](const SeenStep& step) { return step.open_scope().names(); },
          "What can be fetched.")
      .def(
          "fetch",
          [](const SeenStep& step, const std::string& name) {
            return copy_array(step.open_scope().fetch(name));
          },
          "name"_a, nb::sig("def fetch(self, name: str) -> numpy.typing.NDArray[typing.Any]"),
          "A copy of a value in the step's scope, such as logits or hidden1/weight@grad.");

  nb::class_<Callbacks>(module, "Audience")
      .def(nb::init<nb::object, size_t, nb::object, nb::object, bool>(), "write"_a.none(),
           "columns"_a, "warn"_a, "on_step"_a.none(), "resumable"_a);
}

}  // namespace spate::python
