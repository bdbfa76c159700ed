find_package(nlohmann_json REQUIRED)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
pkg_check_modules(SOAPYSDR REQUIRED IMPORTED_TARGET GLOBAL SoapySDR)

dechirp_sources(sources *.cpp */*.cpp)
dechirp_library(formats
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE dechirp_config nlohmann_json::nlohmann_json PkgConfig::ARCHIVE PkgConfig::SOAPYSDR spdlog::spdlog)
# dechirpd opens neither archives nor radios, and so need not load their libraries.
set_source_files_properties(open_recording.cpp readers/sigmf_archive.cpp radio/radio.cpp radio/soapy_receiver.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(dechirp_formats INTERFACE LINKER:--as-needed)
