// Has abseil and protobuf take it that AddressSanitizer is off, as it was for their libraries.

#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
