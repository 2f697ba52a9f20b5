#include "spate/io/input/read/label_rate.h"

#include "spate/io/input/infer/label_values.h"
#include "spate/io/input/infer/outcomes.h"
#include "spate/io/input/read/wanted.h"

namespace spate::input {

bool misjudges_rate(Sample sample, const Target& label, const Labels& labels) {
  Classes classes;
  classes.add(sample, label.name, labels);
  return !classes.both() || is_sorted_by(outcomes_of(sample, label, labels, {}));
}

double count_rate(const Scan& scan, const Target& label, const Labels& labels) {
  struct Count {
    double rows = 0;
    double positives = 0;
  };
  const auto count = [&](const Chunk& /*chunk*/, Records& records) {
    Count found;
    Cells cells;
    records.read_named(label.name, "for --label", cells);
    for (int64_t row = 0; row < records.rows; ++row) {
      const std::optional<bool> positive = labels.is_positive(cells.single(row));
      if (!positive || records.faults.has(row)) continue;
      found.rows += 1;
      found.positives += *positive ? 1 : 0;
    }
    return std::vector{found};
  };
  Count all;
  for (const Count& found : scan.gather<Count>([](int64_t /*chunk*/) { return true; },
                                               any_of_names({label.name}), count)) {
    all.rows += found.rows;
    all.positives += found.positives;
  }
  return all.positives / std::max(all.rows, 1.0);
}

}  // namespace spate::input
