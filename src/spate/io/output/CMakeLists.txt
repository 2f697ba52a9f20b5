spate_library(output
  SOURCES click_log.cpp csv_text.cpp list_rows.cpp made_events.cpp row_writer.cpp score_writer.cpp
  PUBLIC Spate::base
  PRIVATE Spate::model_folder Spate::train Arrow::arrow_shared Parquet::parquet_shared)
