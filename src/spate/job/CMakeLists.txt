find_package(absl REQUIRED)
find_package(dnnl REQUIRED)
find_package(xxHash REQUIRED)

spate_library(job
  SOURCES
    async/lease_loop.cpp async/model_copier.cpp async/train_thread.cpp async/worker.cpp
    commands/demo.cpp commands/eval.cpp commands/export.cpp commands/inspect.cpp
    commands/own_process.cpp commands/parameter_server.cpp commands/predict.cpp
    commands/recommend.cpp commands/rollback.cpp commands/serve.cpp commands/train.cpp
    live/live_gate.cpp live/live_model.cpp live/live_publisher.cpp live/live_run.cpp
    recommend/list_eval.cpp recommend/list_gate.cpp recommend/list_validation.cpp
    recommend/loaded_recommender.cpp recommend/recommender_plan.cpp
    recommend/tower_export.cpp
    reporting/importance_sample.cpp reporting/json.cpp reporting/run_report.cpp
    reporting/summary.cpp reporting/text.cpp
    run/batch_size.cpp run/caching.cpp run/gate.cpp run/keeping.cpp run/open.cpp run/out_path.cpp
    run/model_defaults.cpp run/plan.cpp run/publisher.cpp run/resume.cpp run/run_context.cpp run/runtime.cpp
    run/scoring.cpp run/table_store.cpp
    sync/dense_sync.cpp sync/pipe_resume.cpp sync/sync_run.cpp
  UNITS commands|recommend|reporting
  PUBLIC Spate::report Spate::retrieval Spate::rpc Spate::saved
  PRIVATE Spate::inference Spate::nccl Spate::onnx Spate::output Spate::cpu_kernels Spate::cuda_kernels
          Spate::sim_kernels absl::log_globals DNNL::dnnl nlohmann_json::nlohmann_json xxHash::xxhash)
