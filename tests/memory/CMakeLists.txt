add_library(failing_new OBJECT failing_new.cpp)
target_include_directories(failing_new PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(failing_new INTERFACE LINKER:--wrap=_Znwm)

spate_test(memory
  SOURCES allocator_test.cpp pool_model_test.cpp pool_test.cpp
  LINK failing_new test_devices)
