// Progress and notices: a bar on a terminal, and plain lines in a log. The Python package shows the
// same.

#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "spate/base/trace.h"
#include "spate/job/observer.h"

namespace spate::cli {

struct Screen {
  std::function<void(std::string_view)> write;
  // Both are empty for a log, in which a line cannot be drawn again.
  std::function<size_t()> columns;
  std::string erase_line;
};

Screen standard_error();

class Console final : public Observer {
 public:
  explicit Console(std::stop_token stop, Screen screen = standard_error());
  ~Console() override;

  std::stop_token stop_token() const override { return stop_; }
  void notice(std::string_view sentence) override;
  void status(std::string_view line) override;
  void training_starts(const Outlook& outlook) override;
  void step_done(const Progress& progress, const StepScope* scope) override;
  void pass_done(const PassResult& result) override;
  void rows_done(int64_t rows, double share) override;

 private:
  // Where a stretch of work was first seen, which its rate and time left are measured from.
  struct Start {
    Clock::time_point time = Clock::now();
    int64_t rows = 0;
    double share = 0;
  };

  std::string pass_name(int64_t pass) const;
  void show(std::string_view what, int64_t rows, double share, std::optional<double> loss);
  void print(std::string_view lines);

  const std::stop_token stop_;
  const Screen screen_;

  std::optional<int64_t> passes_;
  std::optional<Start> start_;
  Clock::time_point shown_ = Clock::now();

  std::mutex writing_;
  bool bar_is_up_ = false;
};

}  // namespace spate::cli
