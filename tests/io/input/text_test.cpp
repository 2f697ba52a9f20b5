// What the text of a cell means.

#include <gtest/gtest.h>

#include "spate/base/random.h"
#include "spate/io/input/text/csv_splitter.h"
#include "spate/io/input/text/times.h"
#include "spate/io/input/text/values.h"

namespace spate::input {
namespace {

TEST(PlainTableTest, FindsEveryCellOrLeavesTheTextToTheFullParser) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const size_t rows = 1 + random.below(9);
    const size_t columns = 1 + random.below(40);
    const size_t longest = 1 + random.below(20);
    std::vector<std::vector<std::string>> by_column(columns);
    std::string text;
    for (size_t cell = 0; cell < rows * columns; ++cell) {
      text += by_column[cell % columns].emplace_back(random.below(longest), 'a' + cell % 26);
      text += (cell + 1) % columns > 0 ? ";" : trial % 2 == 0 ? "\n" : "\r\n";
    }
    const auto split = [&](std::string_view some) {
      return CsvSplitter::split(some, ';', rows, columns);
    };

    const auto table = split(text);
    ASSERT_TRUE(table) << text;
    std::vector<std::string_view> cells(rows);
    for (size_t column = 0; column < columns; ++column) {
      table->read(column, cells);
      ASSERT_TRUE(std::ranges::equal(cells, by_column[column])) << text;
    }
    for (const char* stray : {"\"", ";", "\n", "\r"}) {
      const size_t at = random.below(text.size());
      if (text[at] == '\n') continue;  // a CR there could make a line end of the other kind
      EXPECT_FALSE(split(std::string(text).insert(at, stray))) << text;
    }
  }
  EXPECT_FALSE(CsvSplitter::split("a;b;c\nd\n", ';', 2, 2));
  EXPECT_FALSE(CsvSplitter::split("a\rb\nc;d\n", ';', 2, 2));
  EXPECT_FALSE(CsvSplitter::split("a;b\rx\nc;d\r\n", ';', 2, 2));
}

TEST(Values, AnIdIsItsTextLessWhatASpreadsheetAdds) {
  for (const auto& [text, id] : std::initializer_list<std::pair<const char*, const char*>>{
           {"42.0", "42"},
           {" 42.00 ", "42"},
           {"-7.0", "-7"},
           {"100", "100"},
           {"007", "007"},
           {"007.0", "007.0"},
           {"4.50", "4.50"},
           {"v1.0", "v1.0"},
           {"04e09220", "04e09220"},
           {"TRUE", "true"},
           {"Blue", "Blue"},
           {"18446744073709551615.0", "18446744073709551615"}}) {
    EXPECT_EQ(id_text(text), id);
  }
}

TEST(Values, NumbersAreReadAsPeopleWriteThem) {
  for (const auto& [text, value] :
       std::initializer_list<std::pair<const char*, double>>{{"12", 12},
                                                             {"+1.5", 1.5},
                                                             {"-1,5", -1.5},
                                                             {"1e3", 1000},
                                                             {"0,125", 0.125},
                                                             {"1,234.5", 1234.5},
                                                             {"1.234,5", 1234.5},
                                                             {"1 234,5", 1234.5},
                                                             {"1,234,567", 1234567},
                                                             {"\u22123", -3}}) {
    const Number number = parse_number(text, DecimalMark::kLikelyPoint);
    EXPECT_EQ(number.state, Number::State::kValue) << text;
    EXPECT_EQ(number.value, value) << text;
  }
  for (const char* text : {"", "NA", "null", "NaN", "#N/A", "?", "\\N"}) {
    EXPECT_EQ(parse_number(text, DecimalMark::kPoint).state, Number::State::kMissing) << text;
  }
  for (const char* text : {"12a", "1.2.3", "1,2,3", "12e45678", "0x10", "--1"}) {
    EXPECT_EQ(parse_number(text, DecimalMark::kPoint).state, Number::State::kText) << text;
  }
}

TEST(Values, ALoneMarkBeforeThreeDigitsIsNotGuessedAt) {
  EXPECT_EQ(parse_number("1,234", DecimalMark::kLikelyPoint).state, Number::State::kAmbiguous);
  EXPECT_EQ(parse_number("1.234", DecimalMark::kUnknown).state, Number::State::kAmbiguous);
  EXPECT_EQ(parse_number("1,234", DecimalMark::kPoint).value, 1234);
  EXPECT_EQ(parse_number("1,234", DecimalMark::kComma).value, 1.234);
  EXPECT_EQ(parse_number("1.234", DecimalMark::kComma).value, 1234);
}

TEST(Times, EverySpellingOfAMomentAgrees) {
  constexpr double kMoment = 1'710'513'000;  // a Friday
  for (const char* text : {"2024-03-15 14:30:00", "2024-03-15T14:30:00.000Z", "15/03/2024 14:30",
                           "2024-03-15T16:30:00+02:00", "3/15/2024 2:30 PM", "15 Mar 2024 14:30",
                           "March 15, 2024 14:30"}) {
    EXPECT_EQ(parse_moment(text, "").value_or(Moment()).seconds, kMoment) << text;
  }
  EXPECT_EQ(parse_epoch("1710513000000")->seconds, kMoment);
  EXPECT_EQ(Moment{kMoment}.hour(), 14);
  EXPECT_EQ(Moment{kMoment}.weekday(), 5);
  EXPECT_EQ(parse_moment("1969-12-31 23:00", "")->hour(), 23);
}

TEST(Times, ADateThatCouldBeEitherWayNeedsAnOrder) {
  EXPECT_FALSE(parse_moment("01/02/2024", ""));
  EXPECT_EQ(parse_moment("01/02/2024", "dmy")->seconds, parse_moment("2024-02-01", "")->seconds);
  EXPECT_EQ(parse_moment("01/02/2024", "mdy")->seconds, parse_moment("2024-01-02", "")->seconds);
  EXPECT_FALSE(parse_moment("2024-02-30", ""));
  EXPECT_FALSE(parse_epoch("42"));
}

}  // namespace
}  // namespace spate::input
