// From the paths that a user gives to the files that they stand for.

#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "spate/base/text.h"
#include "spate/io/input/files/file.h"
#include "spate/io/input/options.h"

namespace spate::input {

// A folder gives the files under it in sorted order, less hidden ones and, with a notice, those
// such as README.md that are not data. A glob gives what it matches in the same way, unless a path
// of that very name exists. A file that links give several names is listed once, under its own if
// that is among them.
std::vector<File> list_files(const std::vector<std::string>& paths, const Frames& frames = {},
                             const std::stop_token& stop = {}, const Notify& notify = {});

// The same for paths that are watched, where a folder may be empty and a glob match nothing.
std::vector<File> list_files_so_far(const std::vector<std::string>& paths,
                                    const std::stop_token& stop, const Notify& notify);

// The local files and folders that a glob matches. Any other path stands for itself.
std::vector<std::string> expand_local_glob(const std::string& path);

}  // namespace spate::input
