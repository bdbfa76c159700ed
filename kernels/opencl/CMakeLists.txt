find_package(OpenCL REQUIRED)
find_path(VKFFT_INCLUDE_DIR vkFFT.h PATH_SUFFIXES vkFFT REQUIRED)

# Each cl/NAME.cl becomes an entry of the table in sources.cpp.in.
file(GLOB kernel_files CONFIGURE_DEPENDS cl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(KERNEL_SOURCES "")
foreach(file IN LISTS kernel_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND KERNEL_SOURCES "{\"${name}\", R\"cl(#line 1 \"${name}.cl\"\n${text})cl\"},\n")
endforeach()
configure_file(sources.cpp.in sources.cpp @ONLY)

add_library(dechirp_opencl_api INTERFACE)
target_link_libraries(dechirp_opencl_api INTERFACE OpenCL::OpenCL)
target_compile_definitions(dechirp_opencl_api INTERFACE CL_TARGET_OPENCL_VERSION=120)

dechirp_sources(sources *.cpp)
dechirp_library(opencl
  SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/sources.cpp
  PUBLIC dechirp_kernels
  PRIVATE dechirp_opencl_api fmt::fmt)
target_include_directories(dechirp_opencl SYSTEM PRIVATE ${VKFFT_INCLUDE_DIR})
# VkFFT is a code generator of 33,000 lines, which takes far longer to optimise than it ever runs.
set_source_files_properties(library_fft.cpp PROPERTIES COMPILE_OPTIONS "-O0;-w;-fno-sanitize=all")
