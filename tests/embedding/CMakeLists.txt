spate_test(embedding SOURCES click_counts_test.cpp table_save_test.cpp table_test.cpp
  LINK Spate::embedding)
