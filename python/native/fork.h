// Python programs fork, as multiprocessing and PyTorch's DataLoader do. The child gets a copy of
// every object but none of Spate's threads, and whatever lock those held stays locked.

#pragma once

#include <memory>

#include "python/native/bindings.h"

namespace spate::python {

// Call it once, before any of the rest is used.
void watch_forks();

// The process in which something was made.
class Birthplace {
 public:
  Birthplace();
  bool is_here() const;

 private:
  int forks_;
};

// In a forked child it leaves the object alone, since its end would wait for the parent's threads.
template <class T>
struct DeleteIfMadeHere {
  void operator()(T* object) const {
    if (birthplace.is_here()) delete object;
  }
  Birthplace birthplace;
};

template <class T>
using ProcessOwned = std::unique_ptr<T, DeleteIfMadeHere<T>>;

// Releases the GIL for a short call, and makes a fork wait for its end. An object that has no
// threads of its own and is used only within these is whole in the child, which may go on using it.
class BetweenForks {
 public:
  BetweenForks() = default;

 private:
  // It is counted from before the GIL is released until before it is taken again, since the thread
  // that forks holds the GIL.
  struct Enter {
    Enter();
  };
  struct Leave {
    ~Leave();
  };

  Enter enter_;
  nb::gil_scoped_release released_;
  Leave leave_;
};

}  // namespace spate::python
