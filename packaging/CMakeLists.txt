# What a wheel holds besides the Python sources, which scikit-build-core copies.
install(TARGETS spate_python DESTINATION spate COMPONENT wheel)
install(TARGETS spate DESTINATION spate/bin COMPONENT wheel)
install(FILES spate_command.py DESTINATION . COMPONENT wheel)

cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH programs)
cmake_path(GET programs PARENT_PATH toolchain)
install(CODE "
  execute_process(
    COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.py]]
            [[${SKBUILD_PLATLIB_DIR}]] [[${SKBUILD_METADATA_DIR}/licenses/bundled]] [[${toolchain}]]
    COMMAND_ERROR_IS_FATAL ANY)"
  COMPONENT wheel)
