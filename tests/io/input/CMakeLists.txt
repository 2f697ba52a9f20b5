# ThreadSanitizer takes the cases that are about threads, since the rest would cost it minutes.
if(SPATE_SANITIZE STREQUAL thread)
  set(chosen SANITIZED *.AnyThreads*:*Stop*:Batches.*:*Cached.*)
endif()

spate_test(input
  SOURCES bad_input_test.cpp cache_test.cpp changes_test.cpp compression_test.cpp contents_test.cpp
          files.cpp folders_test.cpp formats_test.cpp fuzz_test.cpp hold_out_test.cpp
          integer_ids_test.cpp nested_test.cpp order_test.cpp outliers_test.cpp parquet_test.cpp
          saved_files_test.cpp schema_test.cpp scoring_test.cpp shortcuts_test.cpp spelling_test.cpp
          groups_test.cpp join_test.cpp text_test.cpp vectors_test.cpp words_test.cpp
  LINK Spate::input Arrow::arrow_shared Parquet::parquet_shared xxHash::xxhash test_ranks
  ${chosen})
