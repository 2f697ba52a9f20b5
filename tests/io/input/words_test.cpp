// Free text.

#include "spate/base/random.h"
#include "tests/io/input/files.h"

namespace spate {
namespace {

class FreeText : public Files {
 protected:
  void expect_words(const std::string& text, const std::vector<std::string>& words) {
    Cell cell;
    for (const std::string& word : words)
      cell.push_back({expected_key("t", word), 1.0F / static_cast<float>(words.size())});
    EXPECT_EQ(read("label,t\n1,\"" + text + "\"\n0,x\n", {.text = {"t"}})[0].cells[0], cell)
        << text;
  }

  // The column has `texts` values of so many words each, in 2,000 rows.
  bool is_text(std::string_view name, int64_t texts, int words, const InputOptions& options = {}) {
    const auto line = [&](int64_t row) {
      std::string text = fmt::format("{},", row % 2);
      for (int i = 0; i < words; ++i) {
        const uint64_t word = hash_of(row % texts, i);
        text += fmt::format("{}a{}e ", static_cast<char>('b' + word % 20),
                            static_cast<char>('b' + word / 20 % 20));
      }
      return text;
    };
    return infer(table(fmt::format("label,{}", name), 2000, line), options).columns[1].is_text();
  }
};

TEST_F(FreeText, IsABagOfWordsInLowerCase) {
  expect_words("The cat, the HAT-2!", {"the", "cat", "the", "hat", "2"});
  expect_words("[null] and true", {"null", "and", "true"});
  expect_words("Straße ÉTÉ e\u0301te\u0301 ＡＢ", {"strasse", "été", "été", "ab"});
  expect_words("Привет—हिन्दी", {"привет", "हिन्दी"});
  expect_words("新款iPhone手机", {"新", "款", "iphone", "手", "机"});
}

TEST_F(FreeText, WithoutWordsIsMissing) {
  for (const char* text : {"", "?!", "NULL"}) expect_words(text, {""});
}

TEST_F(FreeText, IsToldFromTheNamesOfCategories) {
  EXPECT_TRUE(is_text("c", 300, 6));   // titles, which repeat with their items
  EXPECT_TRUE(is_text("c", 1500, 2));  // queries
  EXPECT_FALSE(is_text("c", 300, 2));  // cities
  EXPECT_FALSE(is_text("c", 12, 6));   // answers to a question
  EXPECT_FALSE(is_text("c", 1500, 1));
  EXPECT_FALSE(is_text("movie", 300, 6));
  EXPECT_FALSE(is_text("c", 300, 6, {.categorical = {"c"}}));
  EXPECT_TRUE(is_text("c", 12, 1, {.text = {"c"}}));
}

TEST_F(FreeText, ColumnsMayShareTheirWords) {
  const Row row = read("label,a,b\n1,Red,red!\n0,x,y\n", {.share = {"a,b"}, .text = {"a", "b"}})[0];
  EXPECT_EQ(row.cells, std::vector(2, Cell{{expected_key("a", "red")}}));
}

}  // namespace
}  // namespace spate
