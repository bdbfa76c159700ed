# The outside tests preload it from beside the programs.
add_library(faulty_disk SHARED faulty_disk.cpp)
target_link_libraries(faulty_disk PRIVATE dechirp_options ${CMAKE_DL_LIBS})
set_target_properties(faulty_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
