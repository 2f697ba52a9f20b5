# What it takes to make a saved model again. Serving links this alone, so it must not need gRPC.
spate_library(saved
  SOURCES loaded_model.cpp model_card.cpp provenance.cpp quality_json.cpp recipe.cpp widening.cpp
  PUBLIC Spate::assess Spate::config Spate::model_folder Spate::train)
