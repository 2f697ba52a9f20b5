find_package(xxHash REQUIRED)

spate_library(assess
  SOURCES assessor.cpp coverage.cpp crosses.cpp features.cpp grouped_auc.cpp id_sample.cpp input_checks.cpp
          norm.cpp permutations.cpp profile.cpp row_sample.cpp skill.cpp slicer.cpp turnover.cpp
  PUBLIC Spate::input Spate::train
  PRIVATE Arrow::arrow_shared xxHash::xxhash)
