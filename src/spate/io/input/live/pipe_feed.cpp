// A pipe, read as its rows come.
//
// After a restart it may bring new rows, or be fed again from its start. It is taken for the second
// if it begins as the last one did, and then the rows that were learnt are passed over.

#include <nlohmann/json.hpp>

#include "spate/base/error.h"
#include "spate/io/input/files/pipe.h"
#include "spate/io/input/live/feed.h"
#include "spate/io/input/live/growing_text.h"

namespace spate::input {
namespace {

class PipeFeed final : public Feed {
 public:
  PipeFeed(File file, Reading reading)
      : file_(std::move(file)), reading_(std::move(reading)), pipe_(file_) {
    if (!reading_.options.encoding.empty())
      throw InputError(
          "a live pipe has to be UTF-8. Leave out --encoding, and pass it through iconv.");
  }

  std::vector<Chunk> poll() override {
    std::vector<Chunk> chunks;
    receive();
    if ((layout_ || begin()) && pass_over_learnt()) {
      text_.erase(0, cut_chunks(*layout_, text_, closed_, bookmark_, chunks));
      open_quote_.cut_if_overdue(*layout_, text_, bookmark_, chunks);
    }
    if (!chunks.empty())
      bookmark_.head = Excerpt::of(std::string_view(head_).substr(0, bookmark_.place.offset));
    require_short_rest(text_, file_.name, bookmark_);
    return chunks;
  }

  bool ended() const override { return closed_; }
  std::string name() const override { return "pipe"; }
  nlohmann::json position() const override {
    return {{"first_row", first_row_}, {"read", bookmark_}};
  }
  void seek(const nlohmann::json& position) override {
    first_row_ = position.at("first_row");
    bookmark_ = position.at("read");
  }

 private:
  // A writer that is keeping up refills the pipe within the short wait.
  void receive() {
    using namespace std::chrono_literals;
    constexpr size_t kMostBytes = 4 * kMiB;
    const size_t before = text_.size();
    const Clock::time_point started = Clock::now();
    std::string piece(64 * kKiB, '\0');
    for (auto wait = 50ms;
         !closed_ && text_.size() - before < kMostBytes && Clock::now() - started < 100ms;
         wait = 5ms) {
      const std::optional<size_t> bytes = pipe_.read_within(wait, piece);
      if (!bytes) return;
      closed_ = *bytes == 0;
      text_.append(piece, 0, *bytes);
      head_.append(piece, 0, std::min<size_t>(*bytes, Bookmark::kHeadBytes - head_.size()));
    }
  }

  // Returns false until it knows the layout, and whether the rows are new.
  bool begin() {
    std::optional<TextLayout> layout = layout_of(file_, text_, reading_, closed_);
    if (!layout) return false;
    const bool may_be_replay = bookmark_.place.offset > 0 && first_row_.begins(text_);
    if (may_be_replay && std::ssize(text_) < bookmark_.head.bytes && !closed_) return false;
    layout_ = std::move(layout);
    if (may_be_replay && bookmark_.head.begins(text_)) {
      reading_.notify(fmt::format(
          "{} begins as it did before, so the {} that the model has learnt are passed over",
          file_.name, counted(bookmark_.rows, "row")));
      to_pass_ = bookmark_.place.offset;
      return true;
    }
    const TextPlace first = layout_->first_row;
    Scanner rows(std::string_view(text_).substr(first.offset), layout_->dialect);
    rows.next();
    first_row_ = Excerpt::of(std::string_view(text_).substr(0, first.offset + rows.position()));
    bookmark_ = {first};
    text_.erase(0, first.offset);
    return true;
  }

  // Returns false while there are more such rows to come.
  bool pass_over_learnt() {
    if (to_pass_ == 0) return true;
    const int64_t before_tail = std::min(to_pass_ - bookmark_.tail.bytes, std::ssize(text_));
    text_.erase(0, before_tail);
    to_pass_ -= before_tail;
    const bool is_short = std::ssize(text_) < to_pass_;
    if (is_short && !closed_) return false;
    if (is_short || !bookmark_.tail.begins(text_)) {
      throw InputError(
          "{} begins with the rows that the model has learnt, but does not go on as they did. Send "
          "the same rows again, or only new ones.",
          file_.name);
    }
    text_.erase(0, std::exchange(to_pass_, 0));
    return true;
  }

  const File file_;
  const Reading reading_;
  Pipe pipe_;
  bool closed_ = false;
  std::string head_;  // its first bytes
  std::string text_;  // received, and not yet cut
  std::optional<TextLayout> layout_;
  Excerpt first_row_;  // with any header
  Bookmark bookmark_;
  int64_t to_pass_ = 0;  // bytes
  OpenQuoteTimer open_quote_;
};

}  // namespace

std::unique_ptr<Feed> follow_pipe(File pipe, Reading reading) {
  return std::make_unique<PipeFeed>(std::move(pipe), std::move(reading));
}

}  // namespace spate::input
