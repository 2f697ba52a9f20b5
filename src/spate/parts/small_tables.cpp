#include "spate/parts/small_tables.h"

#include "spate/io/input/files/listing.h"
#include "spate/io/input/read/column_filter.h"
#include "spate/io/input/read/stream.h"

namespace spate {

std::optional<Scores> score_small_table(const serving::ServedModel& model, const Settings& settings,
                                        const Notify& notify) {
  constexpr int64_t kMostRows = 65'536;
  const Options options = settings.options();
  const std::vector<input::File> files = input::list_files(options.data, options.input.frames);
  if (files.front().size > kMostRows) return std::nullopt;

  Scores scores = {.targets = std::ssize(model.schema().targets)};
  std::vector<std::unique_ptr<input::Records>> chunks;
  try {
    const input::Reading reading = {.notify = notify, .trained = model.schema(), .scoring = true};
    for (input::Chunk&& chunk :
         input::stream_files(files, reading, input::any_of_names(model.columns())))
      std::ranges::copy(model.score(*chunks.emplace_back(chunk.parse())),
                        std::back_inserter(scores.values));
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::ranges::for_each(model.describe_drift(chunks), notify);
  return scores;
}

}  // namespace spate
