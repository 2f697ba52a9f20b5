// How the program ends when memory runs out. It needs no more to say so.

#pragma once

#include <exception>

namespace spate::cli {

inline constexpr const char* kOutOfMemory =
    "out of memory. Give the job more, or lower --threads or --prefetch. In training, lower "
    "--batch-size or --dim, or bound the table with --max-table-memory. What was saved before is "
    "whole, and --resume goes on from the last checkpoint.";

// For errors other than Spate's own OutOfMemory, which says more.
bool is_out_of_memory(const std::exception& error);

// An allocation may fail where nothing can be thrown: in a destructor, as the stack grows, or in a
// library that does not check. From now on that ends the process with the message and status 1. To
// its files that is a kill, which they survive. Any other crash is left to be one.
void report_crashes_for_want_of_memory();

}  // namespace spate::cli
