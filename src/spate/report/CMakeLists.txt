spate_library(report
  SOURCES chart.cpp figures.cpp html.cpp journal.cpp pages.cpp style.cpp
  PUBLIC Spate::assess
  PRIVATE Spate::model_folder)
