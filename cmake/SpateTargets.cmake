# Compiler settings, and the functions that declare Spate's libraries and tests.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(spate_flags -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
    -Wno-missing-field-initializers -fno-math-errno -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND spate_flags -fclang-abi-compat=17)  # later ones mangle abseil's names unlike GCC
elseif(CMAKE_UNITY_BUILD)
  list(APPEND spate_flags -Wno-subobject-linkage)  # it takes an included source for a header
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC otherwise spends much of its time collecting its garbage. The code is the same.
  list(APPEND spate_flags --param=ggc-min-heapsize=786432)
endif()
if(SPATE_SANITIZE)
  list(APPEND spate_flags -fsanitize=${SPATE_SANITIZE} -fno-sanitize-recover=all
       -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SPATE_SANITIZE})
endif()
# gRPC names ninety libraries, and each slows the search for every symbol that comes after it.
add_link_options(LINKER:--as-needed)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${spate_flags}>")

# Sets RESULT to whether LIBRARY is another package's target, and one that links nothing.
function(spate_is_only_headers library result)
  set(${result} OFF PARENT_SCOPE)
  if(TARGET ${library})
    get_target_property(imported ${library} IMPORTED)
    get_target_property(type ${library} TYPE)
    get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
    if(imported AND type STREQUAL INTERFACE_LIBRARY AND NOT links)
      set(${result} ON PARENT_SCOPE)
    endif()
  endif()
endfunction()

# spate_library(NAME SOURCES files... [PUBLIC targets...] [PRIVATE targets...] [UNITS patterns...])
# Declares spate_NAME, which others link as Spate::NAME, here or once it is installed. Under
# CMAKE_UNITY_BUILD its sources are one unit: headers take most of the time to compile and to lint.
# The folders that match each of UNITS are a unit apart, so a large library can use several cores.
function(spate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE;UNITS")
  add_library(spate_${name} STATIC ${arg_SOURCES})
  add_library(Spate::${name} ALIAS spate_${name})
  set_property(GLOBAL APPEND PROPERTY SPATE_LIBRARIES spate_${name})
  target_include_directories(spate_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_compile_features(spate_${name} INTERFACE $<INSTALL_INTERFACE:cxx_std_23>)

  # Under the sanitizers, these take far longer to optimise than to run.
  if(SPATE_SANITIZE AND name MATCHES "^(assess|config|inference|job|onnx|output|report|rpc|saved)$")
    target_compile_options(spate_${name} PRIVATE -O0)
  endif()

  # Whoever links the installed library need not find a package that was only headers to it.
  set(private)
  foreach(library IN LISTS arg_PRIVATE)
    spate_is_only_headers(${library} only_headers)
    if(only_headers)
      set(library $<BUILD_LOCAL_INTERFACE:${library}>)
    endif()
    list(APPEND private ${library})
  endforeach()
  target_link_libraries(spate_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${private})

  set_target_properties(spate_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS arg_SOURCES)
    set(unit ${name})
    foreach(folders IN LISTS arg_UNITS)
      if(source MATCHES "^(${folders})/")
        string(MAKE_C_IDENTIFIER ${folders} unit)
      endif()
    endforeach()
    if(source MATCHES "\\.cpp$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
endfunction()

# spate_test(NAME SOURCES files... LINK targets... [SANITIZED filter])
# Declares the program NAME_test, whose cases CTest runs under the label NAME. Its sources are
# compiled as one unit and unoptimised, since that takes longer than running them. Under a sanitizer,
# only the cases that pass GoogleTest's filter run.
function(spate_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SANITIZED" "SOURCES;LINK")
  if(SPATE_SANITIZE AND arg_SANITIZED)
    set(filter TEST_FILTER ${arg_SANITIZED})
  endif()
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES ${filter}
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()
