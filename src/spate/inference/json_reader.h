// Reads the JSON of requests. A number stays the text that it was, so a long ID is exact.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "spate/inference/request_rows.h"
#include "spate/inference/tensors.h"

namespace spate::serving {

// This many bytes after the text must be readable, whatever they hold.
inline constexpr size_t kJsonPadding = 64;

struct ListRequest {
  int64_t events = 0;
  std::optional<int64_t> top;
  bool repeat = false;
};

struct HttpInferRequest : InferRequest {
  std::optional<std::string> id;
  bool binary_outputs = false;                // unless an output says otherwise
  std::map<std::string, bool> binary_output;  // by name
};

// Values point into the text, and into the reader until its next call. One thread at a time may use
// it. Its calls throw InputError.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // {"rows": [{COL: value, ...}], "shared": {COL: value}}. Returns how many rows there are.
  int64_t read_rows(std::string_view text, RequestRows& rows);
  // {"user": ID, "history": [ID or {COL: value, ...}], "shared": {COL: value}, "top": N, "repeat":
  // true}. The events go to `rows`.
  ListRequest read_history(std::string_view text, RequestRows& rows);
  // That of the Open Inference Protocol. `binary` is what follows the JSON.
  HttpInferRequest read_tensors(std::string_view text, std::string_view binary, RequestRows& rows);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace spate::serving
