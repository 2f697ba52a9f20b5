#include "spate/io/model/copy.h"

#include "spate/base/units.h"
#include "spate/io/model/model_writer.h"
#include "spate/io/model/own_file.h"

namespace spate {

void copy_model(const std::filesystem::path& from, const std::filesystem::path& to,
                std::string_view flag, TaskPool& pool, const std::stop_token& stop) {
  const ModelReader model(from);
  const auto read = [&](const ModelFile& file, uint64_t offset) {
    std::string piece(kMiB, '\0');
    piece.resize(model.read(file, offset, std::as_writable_bytes(std::span(piece))));
    return piece;
  };
  model.verify(pool, stop);
  Allocator allocator;
  ModelWriter writer(to, pool, alone(), flag);
  writer.inherit_privacy(model);
  writer.save_best(
      {model.dense(allocator), model.state(allocator), CopiedTable{model.snapshot(), read}}, stop);
  writer.commit_model(model.description());
  for (const auto file : {report_file, metrics_file}) file(to).copy_from(file(from));
}

}  // namespace spate
