# The Python package. It is laid out in python/spate of the build, so that folder's parent can go on
# PYTHONPATH.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITEARCH}/nanobind/cmake)

set(package ${CMAKE_CURRENT_BINARY_DIR}/spate)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/spate
  spate/*.py spate/*.pyi spate/py.typed)
foreach(name IN LISTS sources)
  add_custom_command(OUTPUT ${package}/${name} DEPENDS spate/${name} COMMENT "Copying ${name}"
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/spate/${name} ${package}/${name})
endforeach()
list(TRANSFORM sources PREPEND ${package}/ OUTPUT_VARIABLE copies)

nanobind_add_module(spate_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN spate
  native/arrays.cpp native/bind_commands.cpp native/bind_model.cpp native/bind_parts.cpp
  native/bind_settings.cpp native/fork.cpp native/job_thread.cpp native/module.cpp
  native/watcher.cpp ${PROJECT_SOURCE_DIR}/cli/console.cpp ${copies})
set_target_properties(spate_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(spate_python PRIVATE ${PROJECT_SOURCE_DIR})
# In a wheel, the package has private copies of its libraries.
target_compile_definitions(spate_python PRIVATE SPATE_VERSION="${PROJECT_VERSION}"
  SPATE_BUNDLED=$<IF:$<BOOL:${SKBUILD}>,true,false>)
target_link_libraries(spate_python PRIVATE Spate::inference Spate::parts)
# Nothing but the module's entry is exported, so nothing can bind to another extension's symbols.
target_link_options(spate_python PRIVATE LINKER:--exclude-libs,ALL)

# nanobind's own sources are not written to Spate's warnings, nor to be compiled as one unit.
get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^nanobind)
set_target_properties(${targets} PROPERTIES COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD OFF)
target_compile_options(${targets} PRIVATE -w)
