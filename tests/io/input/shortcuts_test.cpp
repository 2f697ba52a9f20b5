// The quick ways through input, against the plain ones that define what they must give.

#include <arrow/builder.h>
#include <xxhash.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <ranges>
#include <tuple>

#include "spate/base/random.h"
#include "spate/io/input/arrow/records.h"
#include "spate/io/input/encode/encoder.h"
#include "spate/io/input/files/listing.h"
#include "spate/io/input/formats/parallel_survey.h"
#include "spate/io/input/text/cutter.h"
#include "tests/io/input/binary_files.h"
#include "tests/io/input/files.h"

namespace spate::input {
namespace {

// The same cells, without any shortcut to them.
class TextOnly final : public Records {
 public:
  explicit TextOnly(const Records& records) : Records(records), records_(records) {}

  void read(size_t column, Cells& cells) const override { records_.read(column, cells); }
  std::string where(int64_t row) const override { return records_.where(row); }

 private:
  const Records& records_;
};

auto bits_of(const Block& block) {
  const auto bytes = [](auto values) {
    const auto all = std::as_bytes(std::span(values));
    return std::string(reinterpret_cast<const char*>(all.data()), all.size());
  };
  return std::tuple(bytes(block.keys.bytes()), bytes(block.numbers.bytes()), bytes(block.labels),
                    bytes(block.weights), block.faults.count(), block.faults.first(),
                    block.faults.reason());
}

class Shortcuts : public Files {
 protected:
  void expect_as_text(const Schema& schema, const Records& records) {
    const Encoder encoder(schema, {}, /*labelled=*/true, allocator);
    const std::vector<int32_t> some = {0, 2, 3};
    EXPECT_EQ(bits_of(encoder.encode(records)), bits_of(encoder.encode(TextOnly(records))));
    EXPECT_EQ(bits_of(encoder.encode(records, some)),
              bits_of(encoder.encode(TextOnly(records), some)));
  }

  // A label, an amount, a weight, a number, an integer and an ID.
  Schema schema_of_every_role(const std::string& numbers) {
    const auto row = [](int64_t i) {
      return fmt::format("{},{},{},{},{},u{}", i % 2, i % 7, 1 + i % 3,
                         0.37 * static_cast<double>(i), i % 50, i % 9);
    };
    return infer(
        table("label,amount,weight,price,count,user", 1000, row),
        {.label = {"label"}, .regress = {"amount"}, .weight = "weight", .numbers = numbers});
  }

  Random random{7};
};

// The higher the `wildness`, the odder the values may be.
template <class T>
T draw_number(Random& random, uint64_t wildness) {
  using Limits = std::numeric_limits<T>;
  const uint64_t bits = random.below(UINT64_MAX);
  const auto small = static_cast<int64_t>(random.below(1200));
  switch (random.below(wildness + 1)) {
    case 0:
      return static_cast<T>(bits % 2);
    case 1:
      return static_cast<T>(small);
    case 2:
      return static_cast<T>(static_cast<T>(small) / static_cast<T>(10));
    case 3:
      return static_cast<T>(-static_cast<T>(bits % 3));  // which may be -0.0
    case 4:
      if constexpr (std::is_integral_v<T>) return static_cast<T>(bits >> (11 + small % 53));
      return static_cast<T>(
          std::ldexp(static_cast<double>(bits), -11 - static_cast<int>(small % 99)));
    case 5:
      return std::array{Limits::quiet_NaN(), Limits::denorm_min(), Limits::min()}[bits % 3];
    default:
      return std::array{Limits::max(), Limits::lowest(), Limits::infinity(),
                        static_cast<T>((int64_t{1} << 53) + small % 3 - 1),
                        static_cast<T>(bits)}[bits % 5];
  }
}

template <class T>
std::shared_ptr<arrow::Array> draw_column(Random& random, int64_t rows) {
  typename arrow::CTypeTraits<T>::BuilderType builder(arrow::system_memory_pool());
  const uint64_t wildness = random.below(7);
  const bool has_nulls = random.below(3) == 0;
  for (int64_t row = 0; row < rows; ++row) {
    const bool is_null = has_nulls && random.below(8) == 0;
    PARQUET_THROW_NOT_OK(is_null ? builder.AppendNull()
                                 : builder.Append(draw_number<T>(random, wildness)));
  }
  return *builder.Finish();
}

TEST_F(Shortcuts, TypedNumbersAreEncodedAsTheirTextIs) {
  constexpr int64_t kRows = 24;
  const std::array draws = {draw_column<int8_t>,   draw_column<int16_t>,  draw_column<int32_t>,
                            draw_column<int64_t>,  draw_column<uint8_t>,  draw_column<uint16_t>,
                            draw_column<uint32_t>, draw_column<uint64_t>, draw_column<float>,
                            draw_column<float>,    draw_column<double>,   draw_column<double>};
  const std::array schemas = {schema_of_every_role("embed"), schema_of_every_role("plain")};
  int typed = 0;
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const std::string& name : schemas[0].names()) {
      arrays.push_back(draws[random.below(draws.size())](random, kRows));
      fields.push_back(arrow::field(name, arrays.back()->type()));
    }
    const auto batch = arrow::RecordBatch::Make(arrow::schema(fields), kRows, arrays);
    const ArrowRecords records(
        std::make_shared<ArrowLayout>(File(), "table", *batch->schema(), Reading()),
        {batch->Slice(1, 10), batch->Slice(11)}, 1);
    expect_as_text(schemas[trial % 2], records);

    std::vector<double> numbers;
    Cells cells;
    for (size_t column = 0; column < arrays.size(); ++column) {
      if (!records.read_numbers(column, numbers)) continue;
      ++typed;
      records.read(column, cells);
      for (const auto [number, text] : std::views::zip(numbers, cells.values)) {
        const double read = parse_number(text, DecimalMark::kPoint).value;
        EXPECT_TRUE(text.empty() ? std::isnan(number)
                                 : std::bit_cast<uint64_t>(number) == std::bit_cast<uint64_t>(read))
            << text;
      }
    }
  }
  EXPECT_GT(typed, 800);
}

TEST_F(Shortcuts, PlainTextIsEncodedByRowsAsByColumns) {
  const std::array values = {"1", "0", "", "007", "42.0", " 5 ", "-3", "1e3", "NULL", "12345", "x"};
  const std::array schemas = {schema_of_every_role("embed"), schema_of_every_role("plain")};
  for (int trial = 0; trial < 20; ++trial) {
    const auto value = [&] { return values[random.below(values.size() - trial % 4 / 2)]; };
    const auto row = [&](int64_t) {
      return fmt::format("{},{},1,1,1,{}", value(), value(), value());
    };
    const File file =
        list_files({write("rows.csv", table("user,count,label,amount,weight,price", 20, row))})[0];
    const auto source = open_source(file, {});
    const auto records = ChunkCursor(source->read_all({})).next()->parse();
    ASSERT_NE(records->by_rows(), nullptr);
    expect_as_text(schemas[trial % 2], *records);
  }
}

class Surveys : public Files {
 protected:
  using Found = std::vector<std::array<uint64_t, 5>>;

  static Found found_in(const Survey& survey, const RowSketch& sketch) {
    const auto all = [](auto... figures) { return std::array{static_cast<uint64_t>(figures)...}; };
    const FileSummary& summary = survey.summary;
    const Prefix& known = summary.known;
    Found found = {all(summary.checksum, summary.bytes, *summary.mark, sketch.least().back(), 0),
                   all(known.rows, known.mark, known.end.offset, known.end.line, 0)};
    for (const Extent& one : survey.extents)
      found.push_back(all(one.rows, one.bytes, one.offset, one.first_line, one.checksum));
    return found;
  }

  // Returns whether the parallel survey took it on.
  bool expect_as_cutter(const std::string& text) {
    const File file = list_files({write("rows.csv", text)})[0];
    const Dialect dialect = {.delimiter = ","};
    RowSketch sketch;
    Survey survey = {.summary = {.checksum = XXH3_64bits(text.data(), text.size()),
                                 .bytes = std::ssize(text),
                                 .mark = 0}};
    int64_t rows = 0;
    const auto add_row = [&](std::string_view record, TextPlace after) {
      const uint64_t hash = XXH3_64bits(record.data(), record.size());
      sketch.add(hash);
      *survey.summary.mark += hash;
      if (++rows == 1500) survey.summary.known = {rows, *survey.summary.mark, after};
    };
    Cutter cutter(file.name, file.open("", {}));
    while (const auto cut = cutter.next(dialect, add_row)) {
      survey.extents.push_back({cut->rows, std::ssize(cut->text), true, cut->offset,
                                cut->first_line, XXH3_64bits(cut->text.data(), cut->text.size())});
    }

    const MarkSet known({survey.summary.known.mark});
    RowSketch own_sketch;
    const auto parallel =
        survey_in_parallel({file, dialect, &known, own_sketch, {}, 1024}, {}, pool);
    if (parallel) {
      EXPECT_EQ(found_in(*parallel, own_sketch), found_in(survey, sketch));
    }
    return parallel.has_value();
  }
};

TEST_F(Surveys, AnyThreadsFindWhatOneCutterDoes) {
  const std::array oddities = {
      "\"two\nlines\"", "\"a\r\n\"\"b\"\"\n\nc\"", "\"stray", "5\"", "\n", "\r"};
  const std::array line_ends = {"\n", "\r\n", "\r"};
  Random random(11);
  int taken = 0;
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    std::string text;
    for (uint64_t row = 0, rows = 2040 + random.below(16); row < rows; ++row) {
      const bool is_odd = random.below(trial % 2 == 0 ? 4 : 200) == 0;
      text += fmt::format("{}{},x,{}", row == 0 ? "" : line_ends[trial % 3], random.below(100'000),
                          is_odd ? oddities[random.below(oddities.size())] : "plain");
    }
    text.append(random.below(3), '\n');
    if (trial % 5 == 0) text.resize(text.size() / 1024 * 1024);
    taken += expect_as_cutter(text) ? 1 : 0;
  }
  EXPECT_GT(taken, 20);
}

TEST_F(Surveys, WideRowsEndAChunkEarly) {
  EXPECT_TRUE(expect_as_cutter(table("", 900, [](int64_t) { return std::string(5000, 'x'); })));
}

}  // namespace
}  // namespace spate::input
