cmake_minimum_required(VERSION 3.28)
project(Spate VERSION 0.1.0 DESCRIPTION "A sparse training engine" LANGUAGES CXX)

option(SPATE_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SPATE_MPI "Build with MPI, which the tests need" ON)
set(SPATE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")
include(CMakeDependentOption)
cmake_dependent_option(SPATE_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL}
  "NOT SPATE_SANITIZE" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(SpateTargets)
include(SpateCuda)

add_subdirectory(src/spate)
add_subdirectory(cli)
include(SpateInstall)

# What `./dev run` and `./dev wheel` build.
add_custom_target(front_ends)
add_dependencies(front_ends spate)
if(SPATE_PYTHON)
  add_subdirectory(python)
  add_dependencies(front_ends spate_python)
endif()

if(SKBUILD)
  add_subdirectory(packaging)
endif()

if(SPATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tools)
endif()
