spate_library(train
  SOURCES group.cpp sliced_step.cpp staged_embeddings.cpp stepper.cpp trainer.cpp
  PUBLIC Spate::allreduce Spate::models)
