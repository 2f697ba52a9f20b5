find_package(tomlplusplus REQUIRED)
find_package(xxHash REQUIRED)

# What it takes to make a saved model again. Serving links this alone, so it must not need gRPC.
spate_library(description
  SOURCES description.cpp engine.cpp finished_model.cpp option_text.cpp options.cpp provenance.cpp
          quality_json.cpp settings.cpp
  PUBLIC Spate::input Spate::model_folder Spate::report Spate::train
  PRIVATE Spate::cpu_kernels)

spate_library(job
  SOURCES connect.cpp crew.cpp demo.cpp dense_sync.cpp eval.cpp export.cpp inspect.cpp json.cpp
          gate.cpp keeping.cpp lane.cpp out_path.cpp outlet.cpp plan.cpp probe.cpp publisher.cpp
          recorder.cpp replay.cpp resume.cpp rollback.cpp runtime.cpp score.cpp scoring.cpp serve.cpp
          settings_toml.cpp setup.cpp summary.cpp table_home.cpp text.cpp train.cpp training.cpp
          worker.cpp
  PUBLIC Spate::description Spate::rpc
  PRIVATE Spate::nccl Spate::onnx Spate::output Spate::cpu_kernels Spate::cuda_kernels
          Spate::sim_kernels nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus xxHash::xxhash)
