find_package(Arrow REQUIRED)
find_package(CLI11 REQUIRED)

add_library(cli OBJECT arguments.cpp cluster.cpp console.cpp main.cpp out_of_memory.cpp signals.cpp)
target_include_directories(cli PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(cli PRIVATE SPATE_VERSION="${PROJECT_VERSION}")
target_link_libraries(cli PUBLIC Spate::job PRIVATE CLI11::CLI11)

# CLI11 takes long to optimise, and runs once.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Most of a start is the loader's search for symbols, through the libraries in their order. Most are
# found in these.
target_link_options(cli INTERFACE
  LINKER:--push-state,--no-as-needed,-lstdc++,$<TARGET_FILE:Arrow::arrow_shared>,--pop-state)

# Merely loading MPI takes 0.4 s, in which UCX patches the C library. So only a rank runs the
# program that has it: see hand_over_to_mpi().
add_executable(spate)
target_link_libraries(spate PRIVATE cli Spate::no_mpi)
install(TARGETS spate)
if(SPATE_MPI)
  add_executable(spate-mpi)
  target_link_libraries(spate-mpi PRIVATE cli Spate::mpi)
  add_dependencies(spate spate-mpi)
  install(TARGETS spate-mpi)
endif()
