dechirp_library(formats
  SOURCES byte_stream.cpp raw.cpp recording.cpp replica_files.cpp wav.cpp
  PUBLIC dechirp_signal
  PRIVATE spdlog::spdlog)
