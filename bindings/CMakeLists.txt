# The Python module _dechirp, for the python3 on the PATH. It holds the whole engine, and needs no libdechirp.so.
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 2.10 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND)
  set(lack "the Python module, which needs pybind11 and the headers of Python 3.11 or later")
  if(SKBUILD)
    message(FATAL_ERROR "Cannot build ${lack}")
  endif()
  message(WARNING "Leaving out ${lack}")
  return()
endif()

Python_add_library(dechirp_python MODULE WITH_SOABI module.cpp)
target_link_libraries(dechirp_python PRIVATE dechirp_cutouts dechirp_library dechirp_kinds dechirp_scan
  pybind11::headers spdlog::spdlog)
# No arithmetic is here, and pybind11 is slow to optimise.
target_compile_options(dechirp_python PRIVATE -O1)
target_link_options(dechirp_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(dechirp_python PROPERTIES
  OUTPUT_NAME _dechirp
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python
  CXX_VISIBILITY_PRESET hidden)
add_dependencies(installed dechirp_python)

# Only a wheel and the Debian package know where Python looks, and they ask for this component by name.
install(TARGETS dechirp_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES _dechirp.pyi DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
