# Each file of page/ becomes a case of page_files.cpp.in.
dechirp_sources(page_files page/*.html page/*.css page/*.js page/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")
set(PAGE_FILES "")
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  file(READ ${file} text)
  string(APPEND PAGE_FILES "if (name == \"${name}\") return PageFile{\"${type${extension}}\", R\"page(${text})page\"};\n")
endforeach()
configure_file(page_files.cpp.in page_files.cpp @ONLY)

dechirp_sources(sources *.cpp)
dechirp_library(http
  SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
  PUBLIC dechirp_pictures dechirp_pipeline
  PRIVATE dechirp_config dechirp_dumps dechirp_io Boost::headers spdlog::spdlog Threads::Threads)
# Beast is slow to optimise, and nothing here is on the data path.
set_source_files_properties(listener.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(listener.cpp ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
