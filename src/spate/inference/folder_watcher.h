// Keeps a slot up to date with its folder.

#pragma once

#include <stop_token>
#include <string>

#include "spate/base/text.h"
#include "spate/inference/service.h"

namespace spate::serving {

// It asks after model.json fifty times a second, which works on any file system and through links
// that are moved. One thread at a time may use it.
class FolderWatcher {
 public:
  // `log` gets a line for each model that is taken up, and `notify` one for each that is refused.
  FolderWatcher(InferenceService& service, Notify log, Notify notify)
      : service_(service), log_(std::move(log)), notify_(std::move(notify)) {}

  // Throws InputError unless the folder holds a sound model, or a job is about to write one.
  void load_first(const std::stop_token& stop);
  // Until it throws Interrupted.
  [[noreturn]] void follow(const std::stop_token& stop);

 private:
  [[noreturn]] void keep_looking(const std::stop_token& stop);
  std::string version_on_disk() const;
  void take_up(const std::stop_token& stop);

  InferenceService& service_;
  Notify log_;
  Notify notify_;
  std::string seen_;  // the version that was last looked at
};

}  // namespace spate::serving
