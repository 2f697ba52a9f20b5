#include "spate/io/output/made_events.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/output/row_writer.h"

namespace spate {

void write_made_events(const std::string& path, int64_t rows, uint64_t seed,
                       const std::stop_token& stop) {
  constexpr uint64_t kInAGenre = 40;
  constexpr int64_t kFirstSecond = 1'767'225'600;
  const uint64_t genres = std::clamp<int64_t>(rows / 1000, 4, 50);

  std::array<arrow::StringBuilder, 3> ids;
  arrow::Int64Builder times;
  for (int64_t user = 0; times.length() < rows; ++user) {
    throw_if_stopped(stop);
    Random random(hash_of(seed, user));
    const std::array liked = {random.below(genres), random.below(genres)};
    int64_t time = kFirstSecond + static_cast<int64_t>(random.below(1'000'000));
    uint64_t genre = 0;
    uint64_t title = 0;
    for (uint64_t event = 0, events = 4 + random.below(13); event < events && times.length() < rows;
         ++event) {
      if (event > 0 && random.below(2) == 0) {
        title = (title + 1) % kInAGenre;
      } else {
        genre = random.below(5) == 0 ? random.below(genres) : liked[random.below(2)];
        title = random.below(1 + random.below(kInAGenre));
      }
      need_memory(ids[0].Append(fmt::format("u{}", user)));
      need_memory(ids[1].Append(fmt::format("i{}", genre * kInAGenre + title)));
      need_memory(ids[2].Append(fmt::format("g{}", genre)));
      need_memory(times.Append(time += 60 + static_cast<int64_t>(random.below(86'400))));
    }
  }

  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  const auto add = [&](const char* name, arrow::ArrayBuilder& builder) {
    fields.push_back(arrow::field(name, builder.type()));
    need_memory(builder.Finish(&columns.emplace_back()));
  };
  add("user", ids[0]);
  add("item", ids[1]);
  add("genre", ids[2]);
  add("time", times);
  RowWriter file(path, stop);
  file.write(*arrow::RecordBatch::Make(arrow::schema(fields), rows, columns));
  file.finish();
}

}  // namespace spate
