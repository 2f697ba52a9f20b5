// Hive partitioning: a folder named key=value gives a column to the rows of the files beneath it.
//
// Any such folder above a file serves a stored schema or a flag that names its key, so a partition
// scores alone as it does within its table. But a new schema takes a key unasked only if it lies
// beneath the path that the user gave, or its value differs among the files: /home/run=3/a.csv must
// not make a model that needs `run`.
//
// The marks of rows (contents.h) leave these columns out, so that they do not depend on paths.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "spate/io/input/source.h"

namespace spate::input {

// Those of a file that was found under `given`, or is it. Of two with one key, the inner counts.
std::vector<Partition> partitions_of(const File& file, const File& given);

// Settles which keys are inferred, and gives each of those to every file.
void unify_partitions(std::span<File> files);

// Adds the columns to a source's own, which win if they have the same names.
std::unique_ptr<Source> with_partitions(std::unique_ptr<Source> source, const File& file,
                                        const Reading& reading);

}  // namespace spate::input
