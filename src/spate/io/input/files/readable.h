// Turns a failure of Arrow's file systems into an error about the user's file.

#pragma once

#include <arrow/result.h>

#include <string>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"

namespace spate::input {

template <class T>
T readable(arrow::Result<T> result, const std::string& name) {
  throw_if_out_of_memory(result.status());
  if (!result.ok()) throw InputError("cannot read {}: {}", name, result.status().message());
  return result.MoveValueUnsafe();
}

}  // namespace spate::input
