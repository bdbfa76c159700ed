# What is installed beside the programs, presets and units, and the Debian package of all that.
set(root ${PROJECT_SOURCE_DIR})

# The manual keeps the checkout's layout, so that its links work.
install(FILES ${root}/LICENSE ${root}/README.md TYPE DOC)
install(DIRECTORY ${root}/docs ${root}/examples ${root}/clients ${root}/monitoring TYPE DOC OPTIONAL
  REGEX "/(__pycache__|build|dist|[^/]*[.]egg-info|[.][a-z]*_cache)$" EXCLUDE)
file(RELATIVE_PATH presets ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/dechirp)
file(CREATE_LINK ${presets} ${CMAKE_CURRENT_BINARY_DIR}/config SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/config TYPE DOC)

# The programs print their own manual pages and completion.
install(SCRIPT InstallOutput.cmake)
foreach(program dechirp dechirpd)
  install(CODE "
    install_output(\"${CMAKE_INSTALL_MANDIR}/man1/${program}.1.gz\"
      COMMAND \"$<TARGET_FILE:${program}>\" --man-page COMMAND gzip -9 -n)
    install_output(\"${CMAKE_INSTALL_DATADIR}/bash-completion/completions/${program}\"
      COMMAND \"$<TARGET_FILE:${program}>\" --bash-completion)")
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The dechirp developers")
set(CPACK_PACKAGE_DESCRIPTION
  "Searches a radio's samples for chirps, dispersed pulses and known waveforms,\n"
  "on a GPU through OpenCL or on the CPU. Samples arrive and detections leave\n"
  "over ZeroMQ. Holds the service dechirpd, the command-line tool dechirp, and\n"
  "the same engine as a library for C++ and Python.")
list(JOIN CPACK_PACKAGE_DESCRIPTION "" CPACK_PACKAGE_DESCRIPTION)
set(CPACK_STRIP_FILES ON)
# The units are written with the prefix in them, so it must be the real one and not the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/Stage.cmake)
set(CPACK_DECHIRP_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
get_property(CPACK_DECHIRP_LATE_SONAMES GLOBAL PROPERTY DECHIRP_LATE_SONAMES)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "opencl-icd, soapysdr-module-all, bash-completion, python3-h5py, python3-matplotlib")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bitshuffle, python3-numpy, python3-zmq")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
