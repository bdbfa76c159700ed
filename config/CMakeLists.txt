find_package(tomlplusplus REQUIRED)

dechirp_library(config
  SOURCES configuration.cpp document.cpp hints.cpp replicas.cpp search.cpp value.cpp
  PUBLIC dechirp_signal
  PRIVATE tomlplusplus::tomlplusplus spdlog::spdlog)

file(GLOB presets CONFIGURE_DEPENDS *.toml)
install(FILES ${presets} DESTINATION ${CMAKE_INSTALL_DATADIR}/dechirp)
