find_package(FastFloat REQUIRED)
find_package(hwy REQUIRED)
find_package(utf8proc REQUIRED CONFIG)
find_package(xxHash REQUIRED)
find_library(Iconv_LIBRARY iconv REQUIRED)  # FindIconv would pair libiconv's header with glibc
find_library(Orc_LIBRARY orc REQUIRED)
find_path(Kafka_INCLUDE_DIR librdkafka/rdkafka.h REQUIRED)  # it is loaded at run time

spate_library(input
  SOURCES
    dataset.cpp dataset_readers.cpp options.cpp records.cpp redact.cpp row_sketch.cpp schema.cpp
    schema_json.cpp
    arrow/cells.cpp arrow/columnar.cpp arrow/columns.cpp arrow/decoding.cpp arrow/frame_source.cpp
    arrow/marks.cpp arrow/numbers.cpp arrow/records.cpp arrow/text.cpp
    encode/clamps.cpp encode/collate.cpp encode/encoder.cpp encode/graph_layout.cpp
    encode/encoder_run.cpp encode/vector_coder.cpp
    encode/key_lists.cpp encode/labels.cpp encode/lists.cpp encode/number_coder.cpp encode/row_wise.cpp
    events/catalogue.cpp events/event_batcher.cpp events/event_collator.cpp events/event_log.cpp
    events/event_schema.cpp events/event_sorter.cpp events/negative_sampler.cpp
    events/user_history.cpp
    files/compression.cpp files/download.cpp files/file.cpp files/folder.cpp files/glob.cpp
    files/lakehouse.cpp files/listing.cpp files/magic.cpp files/partitions.cpp files/pipe.cpp files/s3.cpp
    files/s3_retry.cpp
    formats/arrow_ipc.cpp formats/criteo.cpp formats/csv.cpp formats/csv_sniffer.cpp
    formats/delimited.cpp formats/json_lines.cpp formats/libffm.cpp formats/libsvm.cpp
    formats/lines.cpp formats/multislot.cpp formats/orc.cpp formats/orc_trial.cpp
    formats/parallel_survey.cpp formats/parquet.cpp formats/registry.cpp formats/slots.cpp
    formats/text_source.cpp formats/vowpal_wabbit.cpp
    groups/external_sort.cpp groups/group_reader.cpp groups/packed_row.cpp groups/ranked_groups.cpp
    groups/record_file.cpp groups/row_scan.cpp
    infer/column_names.cpp infer/column_sample.cpp infer/free_text.cpp infer/infer.cpp
    infer/integer_ids.cpp infer/label_values.cpp infer/leaks.cpp infer/moments.cpp infer/profile.cpp
    infer/changed_columns.cpp infer/events.cpp infer/roles.cpp infer/vectors.cpp
    join/joiner.cpp join/side_file.cpp join/side_table.cpp
    live/feed.cpp live/file_feed.cpp live/followed_file.cpp live/growing_text.cpp
    live/kafka_consumer.cpp live/kafka_feed.cpp live/kafka_library.cpp live/live_batcher.cpp
    live/pipe_feed.cpp
    read/bad_rows.cpp read/batch_plan.cpp read/catalog.cpp read/chunk_streams.cpp read/corpus.cpp
    read/hold_out.cpp read/input_cache.cpp read/label_rate.cpp read/notices.cpp read/order.cpp
    read/passthrough_columns.cpp read/splits.cpp read/stream.cpp read/survey.cpp read/time_split.cpp
    read/window_reader.cpp read/window_size.cpp
    text/csv_splitter.cpp text/cutter.cpp text/quantities.cpp text/scanner.cpp text/spelling.cpp
    text/times.cpp text/transcode.cpp text/values.cpp text/words.cpp
  # What runs for every cell stays apart: in one large unit GCC inlines less of it.
  UNITS arrow encode events formats groups join text files|infer|live
  PUBLIC Spate::comm Spate::data Spate::objectives nlohmann_json::nlohmann_json
  PRIVATE Arrow::arrow_shared Parquet::parquet_shared FastFloat::fast_float xxHash::xxhash
          hwy::hwy utf8proc::utf8proc ${Iconv_LIBRARY} ${Orc_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(spate_input SYSTEM PRIVATE ${Kafka_INCLUDE_DIR})
