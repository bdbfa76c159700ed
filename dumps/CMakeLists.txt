dechirp_sources(sources *.cpp)
dechirp_library(dumps
  SOURCES ${sources}
  PUBLIC dechirp_pipeline
  PRIVATE dechirp_io spdlog::spdlog Threads::Threads)
set_source_files_properties(sigmf_meta.cpp PROPERTIES COMPILE_DEFINITIONS DECHIRP_VERSION="${PROJECT_VERSION}")
