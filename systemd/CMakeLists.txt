# install_unit(SOURCE UNIT INSTANCE). A unit names the programs by their full paths, which `cmake --install --prefix`
# can still change.
function(install_unit source unit instance)
  install(CODE "
    set(INSTANCE \"${instance}\")
    set(CMAKE_INSTALL_FULL_BINDIR \"${CMAKE_INSTALL_BINDIR}\")
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${source}\" \"${CMAKE_CURRENT_BINARY_DIR}/${unit}\" @ONLY)")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${unit} DESTINATION lib/systemd/system)
endfunction()

install_unit(dechirp.service.in dechirp.service dechirp)
install_unit(dechirp.service.in dechirp@.service %i)
file(GLOB others RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS dechirp-*.service.in)
foreach(source IN LISTS others)
  cmake_path(GET source STEM LAST_ONLY unit)
  install_unit(${source} ${unit} %i)
endforeach()
