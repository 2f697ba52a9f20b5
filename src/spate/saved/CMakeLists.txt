# What it takes to make a saved model again. Serving links this alone, so it must not need gRPC.
spate_library(saved
  SOURCES loaded_model.cpp model_card.cpp model_factory.cpp provenance.cpp quality_json.cpp
  PUBLIC Spate::config Spate::model_folder Spate::report
  PRIVATE Spate::cpu_kernels)
