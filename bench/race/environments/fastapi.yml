# The usual way to serve an exported model, with its fastest parts, and wrk to make the load.
name: spate-race-fastapi
channels:
  - conda-forge
dependencies:
  - python=3.12
  - fastapi-core
  - uvicorn
  - uvloop
  - httptools
  - orjson
  - onnxruntime
  - numpy
  - python-xxhash
  - wrk
