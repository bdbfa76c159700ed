find_package(tomlplusplus REQUIRED)

dechirp_sources(sources *.cpp tables/*.cpp)
dechirp_library(config
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE Boost::headers tomlplusplus::tomlplusplus spdlog::spdlog)

# The presets are compiled in, so that they are found from any prefix and in a wheel. The files are for people to copy.
file(GLOB presets CONFIGURE_DEPENDS *.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${presets})
foreach(file IN LISTS presets)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND PRESET_TEXTS "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
configure_file(preset_texts.hpp.in generated/config/preset_texts.hpp @ONLY)
target_include_directories(dechirp_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
install(FILES ${presets} DESTINATION ${CMAKE_INSTALL_DATADIR}/dechirp)
