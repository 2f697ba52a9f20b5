# What `cmake --install` installs: the program, every spate_library(), the stable headers, and the
# package that find_package(Spate) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The headers under src/spate that outside projects may rely on. What they include goes with them.
set(spate_stable_headers
  # The five systems, with the devices that they run on
  memory/allocator.h
  scope/scope_monitor.h
  data/buffered_reader.h
  allreduce/all_reduce_update.h allreduce/dgc_update.h mpi/mpi_world.h
  downpour/dense_puller.h
  device/cpu/cpu_device.h device/sim/sim_device.h
  kernels/cpu/cpu_backend.h kernels/cuda/cuda_backend.h kernels/sim/sim_backend.h
  base/text.h base/units.h
  # A model of one's own
  models/model.h nn/sparse_ops.h embedding/table.h nn/optimizer.h train/trainer.h
  io/input/dataset.h
  # The commands, and serving
  job/commands.h serve/predictor.h)

# The packages whose names are not those of their targets' namespaces.
set(spate_package_of_CUDA CUDAToolkit)
set(spate_package_of_DNNL dnnl)
set(spate_package_of_protobuf Protobuf)

# Appends to `targets` those of Spate's that LIBRARY links, itself included, and to `packages` the
# packages that the others come from.
function(spate_follow_links library)
  string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
  string(REGEX REPLACE "^Spate::" spate_ library "${library}")
  if(library MATCHES "^([A-Za-z0-9_-]+)::")
    set(package ${CMAKE_MATCH_1})
    if(DEFINED spate_package_of_${package})
      set(package ${spate_package_of_${package}})
    endif()
    list(APPEND packages ${package})
  elseif(library MATCHES "^spate_" AND NOT library IN_LIST targets)
    list(APPEND targets ${library})
    get_property(links TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
    foreach(link IN LISTS links)
      spate_follow_links(${link})
    endforeach()
  endif()
  list(REMOVE_DUPLICATES packages)
  return(PROPAGATE targets packages)
endfunction()

function(spate_install)
  get_property(libraries GLOBAL PROPERTY SPATE_LIBRARIES)
  set(targets)
  foreach(library IN LISTS libraries)
    spate_follow_links(${library})
  endforeach()
  install(TARGETS ${targets} EXPORT SpateTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  # All that is installed, for building it without the tests.
  add_custom_target(installed)
  add_dependencies(installed spate ${targets})

  set(packages_by_component "")
  foreach(target IN LISTS targets)
    string(REGEX REPLACE "^spate_" "" component ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${component})
    block(PROPAGATE packages_by_component)
      set(targets)
      set(packages)
      spate_follow_links(${target})
      string(APPEND packages_by_component "set(Spate_${component}_PACKAGES \"${packages}\")\n")
    endblock()
  endforeach()

  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/Spate)
  configure_file(cmake/SpateConfig.cmake.in SpateConfig.cmake @ONLY)
  write_basic_package_version_file(SpateConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(EXPORT SpateTargets NAMESPACE Spate:: DESTINATION ${folder})
  install(FILES ${PROJECT_BINARY_DIR}/SpateConfig.cmake
                ${PROJECT_BINARY_DIR}/SpateConfigVersion.cmake DESTINATION ${folder})

  configure_file(cmake/install_headers.cmake.in install_headers.cmake @ONLY)
  install(SCRIPT ${PROJECT_BINARY_DIR}/install_headers.cmake)
endfunction()

spate_install()
