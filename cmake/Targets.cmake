find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# What every target of the project shares. Includes are written from the root, as "signal/iq.hpp", and those of the
# public headers as users write them.
add_library(dechirp_options INTERFACE)
target_include_directories(dechirp_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(dechirp_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-psabi -fno-math-errno>)

# A unity build compiles each target as one file, so that heavy headers are read once. In smaller batches, two names
# could begin to collide only because a third file was added.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_UNITY_BUILD)
  # GCC takes an included source for a header, where anonymous namespaces would be a mistake.
  target_compile_options(dechirp_options INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()

# dechirp_sources(VARIABLE PATTERN ...) lists the files that match, and configures again when one comes or goes.
macro(dechirp_sources variable)
  file(GLOB ${variable} CONFIGURE_DEPENDS ${ARGN})
endmacro()

# dechirp_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes the static library dechirp_NAME.
function(dechirp_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(dechirp_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(dechirp_${name} PUBLIC dechirp_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  # The shared library and the Python module are linked from the same objects as the programs.
  set_target_properties(dechirp_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

# dechirp_late_library(PREFIX MODULE) makes dechirp_late_MODULE, for a library that is loaded when it is first used
# (io/recordings/late_library.hpp). It gives the headers and DECHIRP_PREFIX_SONAME, and links nothing.
function(dechirp_late_library prefix module)
  pkg_search_module(${prefix} REQUIRED ${module} lib${module})
  list(FILTER ${prefix}_LINK_LIBRARIES INCLUDE REGEX "lib${module}[^/]*$")
  list(GET ${prefix}_LINK_LIBRARIES 0 path)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  if(NOT headers MATCHES "SONAME +([^\n]+)")
    message(FATAL_ERROR "${path} is not a shared library.")
  endif()
  add_library(dechirp_late_${module} INTERFACE)
  target_compile_definitions(dechirp_late_${module} INTERFACE DECHIRP_${prefix}_SONAME="${CMAKE_MATCH_1}")
  target_include_directories(dechirp_late_${module} SYSTEM INTERFACE ${${prefix}_INCLUDE_DIRS})
  target_link_libraries(dechirp_late_${module} INTERFACE ${CMAKE_DL_LIBS})
  set_property(GLOBAL APPEND PROPERTY DECHIRP_LATE_SONAMES ${CMAKE_MATCH_1})
endfunction()

# dechirp_test(NAME SOURCES ... LIBRARIES ...) makes the GoogleTest program NAME_test, which is one CTest test.
function(dechirp_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE dechirp_options GTest::gmock GTest::gtest_main dechirp_kinds ${ARG_LIBRARIES})
  # Test bodies compile in half the time like this, and the arithmetic is in the libraries.
  target_compile_options(${name}_test PRIVATE -O1)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
