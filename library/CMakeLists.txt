dechirp_sources(sources *.cpp shards/*.cpp)
dechirp_library(library
  SOURCES ${sources}
  PUBLIC dechirp_pipeline dechirp_recordings
  PRIVATE Boost::headers dechirp_config nlohmann_json::nlohmann_json spdlog::spdlog)
target_compile_definitions(dechirp_library PRIVATE DECHIRP_VERSION="${PROJECT_VERSION}")

if(SKBUILD OR DECHIRP_SANITIZED)
  return()
endif()

# libdechirp.so, which find_package(dechirp) gives as dechirp::dechirp.
add_library(dechirp_shared SHARED $<TARGET_OBJECTS:dechirp_library>)
target_link_libraries(dechirp_shared PRIVATE dechirp_library dechirp_kinds)
target_link_options(dechirp_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
target_compile_features(dechirp_shared INTERFACE cxx_std_20)
set_target_properties(dechirp_shared PROPERTIES
  OUTPUT_NAME dechirp
  EXPORT_NAME dechirp
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(installed dechirp_shared)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(dechirp-config-version.cmake COMPATIBILITY SameMinorVersion)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/dechirp)
install(TARGETS dechirp_shared EXPORT dechirp INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/dechirp TYPE INCLUDE)
install(EXPORT dechirp NAMESPACE dechirp:: FILE dechirp-config.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dechirp-config-version.cmake DESTINATION ${package})
