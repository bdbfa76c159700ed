find_package(date REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
dechirp_late_library(CFITSIO cfitsio)
dechirp_late_library(HDF5 hdf5)
dechirp_late_library(PCAP pcap)

dechirp_sources(sources packets/*.cpp)
dechirp_library(packets SOURCES ${sources} PUBLIC dechirp_signal PRIVATE dechirp_config spdlog::spdlog)
# At -O2 alone, GCC vectorises only loops whose count it knows.
target_compile_options(dechirp_packets PRIVATE -ftree-vectorize)

dechirp_sources(sources recordings/*.cpp recordings/readers/*.cpp)
dechirp_library(recordings
  SOURCES ${sources}
  PUBLIC dechirp_signal
  PRIVATE dechirp_config Boost::headers date::date nlohmann_json::nlohmann_json PkgConfig::ARCHIVE
    dechirp_late_cfitsio dechirp_late_hdf5 dechirp_late_pcap dechirp_packets pugixml::pugixml spdlog::spdlog)
target_compile_options(dechirp_recordings PRIVATE -ftree-vectorize)
# GCC warns of a branch in date.h that our format never takes.
set_source_files_properties(recordings/utc.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# dechirpd opens neither archives nor radios, and so need not load their libraries.
set_source_files_properties(
  recordings/open_recording.cpp recordings/readers/sigmf_archive.cpp sources/radio.cpp sources/soapy_receiver.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(dechirp_recordings INTERFACE LINKER:--as-needed)

dechirp_sources(sources cutouts/*.cpp)
dechirp_library(cutouts
  SOURCES ${sources}
  PUBLIC dechirp_recordings
  PRIVATE dechirp_kernels dechirp_late_hdf5 nlohmann_json::nlohmann_json spdlog::spdlog)

# The library has no sockets and no radios.
if(SKBUILD)
  return()
endif()
find_package(cppzmq REQUIRED)
pkg_check_modules(SOAPYSDR REQUIRED IMPORTED_TARGET GLOBAL SoapySDR)

dechirp_sources(sources zmq/*.cpp)
dechirp_library(zmq
  SOURCES ${sources}
  PUBLIC dechirp_signal cppzmq nlohmann_json::nlohmann_json
  PRIVATE dechirp_config spdlog::spdlog)

dechirp_sources(sources packets/udp/*.cpp)
dechirp_library(udp SOURCES ${sources} PUBLIC dechirp_packets PRIVATE dechirp_config spdlog::spdlog Threads::Threads)

dechirp_sources(sources sources/*.cpp)
dechirp_library(sources
  SOURCES ${sources}
  PUBLIC dechirp_udp dechirp_zmq
  PRIVATE dechirp_config dechirp_recordings PkgConfig::SOAPYSDR spdlog::spdlog)

dechirp_sources(sources sinks/*.cpp)
dechirp_library(sinks
  SOURCES ${sources}
  PUBLIC dechirp_zmq
  PRIVATE dechirp_recordings Boost::headers spdlog::spdlog)
# It opens recordings, which dechirpd does not.
set_source_files_properties(sinks/annotator.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(dechirp_io INTERFACE)
target_link_libraries(dechirp_io INTERFACE dechirp_recordings dechirp_sinks dechirp_sources)
