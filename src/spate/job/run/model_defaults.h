// What a new model is, where the options leave that open.

#pragma once

#include <optional>

#include "spate/config/options.h"
#include "spate/io/input/dataset.h"

namespace spate {

// Up to this many rows take seconds to learn, so more work is done for each.
inline constexpr int64_t kMostRowsOfASmallInput = 100'000;

// Sets `options.model`, and throws InputError if it does not suit the schema. `format` is the
// run's.
void choose_model(const Schema& schema, int format, Options& options);

// After that, for a model that is not continued: sets `options.counts` and the schema's crosses.
void choose_counts(Dataset& data, int format, Schema& schema, Options& options);

// After both. `passes` is absent if validation decides them.
int default_members(const Options& options, std::optional<int64_t> passes, int64_t rows);

// Whether it ranks, and has no IDs. The buckets of numbers are then all that has embeddings, and
// would soon tell one request from another. So their pairs are left out, and their penalty goes by
// the count of the requests and not of the rows.
bool ranks_by_numbers(const Schema& schema);

}  // namespace spate
