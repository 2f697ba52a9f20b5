# The usual way to serve an exported model, with its fastest parts, and wrk to make the load.
name: spate-race-fastapi
channels:
  - conda-forge
dependencies:
  - python=3.12
  - fastapi-core=0.136
  - uvicorn=0.54
  - uvloop=0.22
  - httptools=0.9
  - orjson=3.12
  - onnxruntime=1.24
  - numpy=2.5
  - python-xxhash=3.7
  - wrk=4.2
