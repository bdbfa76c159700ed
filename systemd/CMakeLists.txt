# The unit names the program by its full path, which `cmake --install --prefix` can still change.
install(CODE "
  set(CMAKE_INSTALL_FULL_BINDIR \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/dechirp.service.in\" \"${CMAKE_CURRENT_BINARY_DIR}/dechirp.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dechirp.service DESTINATION lib/systemd/system)
