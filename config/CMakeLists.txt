find_package(tomlplusplus REQUIRED)

dechirp_sources(sources *.cpp tables/*.cpp)
dechirp_library(config
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE Boost::headers tomlplusplus::tomlplusplus spdlog::spdlog)

file(GLOB presets CONFIGURE_DEPENDS *.toml)
install(FILES ${presets} DESTINATION ${CMAKE_INSTALL_DATADIR}/dechirp)
