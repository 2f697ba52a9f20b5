spate_library(downpour
  SOURCES async_embeddings.cpp async_update.cpp coordinator.cpp dense_layout.cpp dense_puller.cpp
          job_progress.cpp roster.cpp serial_executor.cpp server_shard.cpp
  PUBLIC Spate::train)
