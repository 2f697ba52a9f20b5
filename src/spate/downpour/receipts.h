// Which windows a server has had every update of. They are saved with its weights, so a restart
// takes back the receipts of just those windows whose updates it takes back.
//
// A server that is killed goes back to its checkpoint, perhaps with no call to notice it. So a job
// does not watch for restarts, but checks what has been saved. At the end of a window, a thread
// tells each server the numbers of that window's pushes, and a server that has them all takes a
// receipt. The Coordinator's audit collects the receipts from the servers' checkpoints.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace spate {

inline constexpr int64_t kMostWindows = int64_t{1} << 24;  // in a pass

// A bit for each window of a pass.
struct WindowSet {
  static constexpr int kWordBits = 64;

  std::vector<uint64_t> words;

  bool contains(int64_t window) const {
    return window / kWordBits < std::ssize(words) &&
           (words[window / kWordBits] >> window % kWordBits & 1) != 0;
  }
  void insert(int64_t window) {
    words.resize(std::max<size_t>(words.size(), window / kWordBits + 1));
    words[window / kWordBits] |= uint64_t{1} << window % kWordBits;
  }
};

// No pass begins until every server has saved all of the one before. So receipts of one pass stand
// for every window of the earlier ones.
struct Receipts {
  int64_t pass = 0;
  WindowSet windows;

  bool covers(int64_t of_pass, int64_t window) const {
    return of_pass < pass || (of_pass == pass && windows.contains(window));
  }
  void add(int64_t of_pass, int64_t window) {
    if (of_pass > pass) *this = {.pass = of_pass};
    if (of_pass == pass) windows.insert(window);
  }
  // Keeps only what the other covers too.
  void intersect(const Receipts& other) {
    if (other.pass < pass) *this = other;
    if (other.pass > pass) return;
    std::vector<uint64_t>& words = windows.words;
    words.resize(std::min(words.size(), other.windows.words.size()));
    for (size_t i = 0; i < words.size(); ++i) words[i] &= other.windows.words[i];
  }
};

}  // namespace spate
