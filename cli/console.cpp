#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "spate/base/escape.h"
#include "spate/base/text.h"
#include "spate/job/results.h"

namespace spate::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 10;

bool is_terminal() {
  const char* kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Progress that cannot be shown is no reason to stop.
void write_standard_error(std::string_view text) {
  std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string bar(double share, size_t width) {
  const auto filled = static_cast<size_t>(std::clamp(share, 0.0, 1.0) * static_cast<double>(width));
  return fmt::format("[{:<{}}] ", std::string(filled, '='), width);
}

}  // namespace

Screen standard_error() {
  if (!is_terminal()) return {write_standard_error};
  return {write_standard_error, terminal_width, "\r\x1b[K"};
}

Console::Console(std::stop_token stop, Screen screen)
    : stop_(std::move(stop)), screen_(std::move(screen)) {}

Console::~Console() { print(""); }

// It is one line, so that a newline in a file's name cannot pass for another message.
void Console::notice(std::string_view sentence) {
  print(fmt::format("Note: {}\n", escape_controls(sentence)));
}

void Console::status(std::string_view line) { print(escape_controls(line) + "\n"); }

void Console::training_starts(const Outlook& outlook) {
  passes_ = outlook.passes;
  start_.reset();
  if (outlook.continues) print("Continuing a model, whose first run found these columns:\n");
  print(outlook.schema.describe() + "\n");
}

void Console::step_done(const Progress& progress, const StepScope* /*scope*/) {
  show(progress.final ? "Final pass" : pass_name(progress.pass), progress.rows, progress.share,
       progress.loss);
}

void Console::pass_done(const PassResult& result) {
  start_.reset();
  std::string line =
      fmt::format("{}: loss {:.4f}", pass_name(result.progress.pass), result.progress.loss);
  if (result.quality.rows > 0) line += fmt::format("; validation {}", result.quality);
  print(line + (result.keep && !passes_ ? "; the best so far\n" : "\n"));
}

void Console::rows_done(int64_t rows, double share) {
  show(counted(rows, "row"), rows, share, std::nullopt);
}

std::string Console::pass_name(int64_t pass) const {
  return passes_ ? fmt::format("Pass {}/{}", pass + 1, *passes_) : fmt::format("Pass {}", pass + 1);
}

void Console::show(std::string_view what, int64_t rows, double share, std::optional<double> loss) {
  if (!start_ || rows < start_->rows) start_ = {.rows = rows, .share = share};
  if (rows == start_->rows) return;
  if (seconds_since(shown_) < (screen_.columns ? kSecondsBetweenBars : kSecondsBetweenLines))
    return;
  shown_ = Clock::now();

  const double seconds = seconds_since(start_->time);
  std::string figures = share > 0 ? fmt::format("{:.0f}%, ", 100 * share) : "";
  figures +=
      format_count(std::llround(static_cast<double>(rows - start_->rows) / seconds)) + " rows/s";
  if (loss) figures += fmt::format(", loss {:.4f}", *loss);
  if (share > start_->share) {
    figures +=
        fmt::format(", {} left", format_duration(seconds * (1 - share) / (share - start_->share)));
  }
  if (!screen_.columns) return print(fmt::format("{}: {}\n", what, figures));

  // A line that wrapped could not be erased.
  constexpr size_t kBarWidth = 16;
  const std::string line =
      fmt::format("{} {}{}", what, share > 0 ? bar(share, kBarWidth) : "", figures);
  const std::scoped_lock lock(writing_);
  screen_.write(screen_.erase_line + line.substr(0, screen_.columns() - 1));
  bar_is_up_ = true;
}

void Console::print(std::string_view lines) {
  const std::scoped_lock lock(writing_);
  if (std::exchange(bar_is_up_, false)) screen_.write(screen_.erase_line);
  if (!lines.empty()) screen_.write(escape_controls(lines, "\n"));
}

}  // namespace spate::cli
