#include "spate/io/model/draft.h"

#include <utility>

#include "spate/base/error.h"

namespace spate {
namespace {

// A leftover may be read-only, or another user's, or open in another's hands.
File create_anew(Folder& folder, const std::string& name) {
  folder.remove(name);
  return folder.create(name);
}

}  // namespace

Draft::Draft(Folder& folder, std::string name)
    : folder_(folder), name_(std::move(name)), file_(create_anew(folder_, name_)) {}

Draft::~Draft() {
  if (!committed_) folder_.remove(name_);
}

void Draft::commit(const std::string& name) {
  file_.sync();
  folder_.rename(name_, name);
  committed_ = true;
  folder_.sync();
}

void require_writable_file(const std::filesystem::path& path, std::string_view name) {
  try {
    Folder(absolute(path).parent_path()).require_writable(path.filename());
  } catch (const IoError& error) {
    throw InputError("cannot write {}: {} Choose another path.", name, error.what());
  } catch (const InputError&) {
    throw InputError("cannot write {}. Check that its folder exists and can be written to.", name);
  }
}

}  // namespace spate
