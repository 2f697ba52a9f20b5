# The Python package, used as a user would use it. test_torch*.py are not here, since PyTorch is not
# in the toolchain: `./dev torch` runs them.
find_package(Python REQUIRED COMPONENTS Interpreter)

add_custom_target(python_test DEPENDS spate spate_python)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
list(FILTER scripts EXCLUDE REGEX test_torch)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME python.${name} COMMAND Python::Interpreter -m pytest -q ${script}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES LABELS python TIMEOUT 600
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;${spate_mpi_environment}"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:$<TARGET_FILE_DIR:spate>)
endforeach()
