#include <absl/log/globals.h>
#include <oneapi/dnnl/dnnl.h>

#include "spate/job/commands.h"

namespace spate {

void own_process() {
  // Spate keeps the products that it uses. This cache would keep the last thousand, at 300 KB each.
  dnnl_set_primitive_cache_capacity(0);
  // gRPC would write to standard error, and what it has to say comes back in statuses too.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

}  // namespace spate
