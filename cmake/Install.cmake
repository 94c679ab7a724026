# What is installed and packaged. Both public libraries are linked from the objects of the internal one.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(PACKAGE ${PROJECT_BINARY_DIR}/package)
file(MAKE_DIRECTORY ${PACKAGE})

add_library(progtool_shared SHARED $<TARGET_OBJECTS:progtool>)
target_link_libraries(progtool_shared PRIVATE $<TARGET_PROPERTY:progtool,LINK_LIBRARIES>)
target_link_options(progtool_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
# Later releases only add to the interface, so they all have this soname.
set_target_properties(progtool_shared PROPERTIES OUTPUT_NAME progtool LIBRARY_OUTPUT_DIRECTORY ${PACKAGE} SOVERSION 1)
# The path to the OpenMP build of OpenBLAS has to stay, since the system's default may be another.
set_target_properties(progtool_shared progtool_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# An archive hides nothing, so the objects become one, in which all that is not public can be made local.
add_custom_command(
  OUTPUT ${PACKAGE}/libprogtool.a
  COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:progtool> -o progtool.o
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden progtool.o
  COMMAND ${CMAKE_AR} rcs libprogtool.a progtool.o
  WORKING_DIRECTORY ${PACKAGE}
  DEPENDS progtool)
add_custom_command(
  OUTPUT ${PACKAGE}/progtool.1 ${PACKAGE}/progtool.bash
  COMMAND progtool_command --man-page > ${PACKAGE}/progtool.1
  COMMAND progtool_command --completion > ${PACKAGE}/progtool.bash
  DEPENDS progtool_command)
add_custom_target(package_files ALL DEPENDS ${PACKAGE}/libprogtool.a ${PACKAGE}/progtool.1 ${PACKAGE}/progtool.bash)

# Both descriptions find the prefix from their own place, so an installed tree can be moved.
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/progtool)
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${OPENBLAS_LIBRARY} ${LIBRARIES_LDFLAGS} ${OpenMP_C_LIBRARIES} -lm -ldl)
list(JOIN private_libraries " " private_flags)
configure_file(cmake/progtool.pc.in ${PACKAGE}/progtool.pc @ONLY)
configure_package_config_file(cmake/progtool-config.cmake.in ${PACKAGE}/progtool-config.cmake
                              INSTALL_DESTINATION ${cmake_folder} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(${PACKAGE}/progtool-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS progtool_command progtool_shared)
install(FILES ${PACKAGE}/libprogtool.a TYPE LIB)
install(DIRECTORY include/progtool ${GENERATED}/progtool TYPE INCLUDE)
install(FILES ${PACKAGE}/progtool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PACKAGE}/progtool-config.cmake ${PACKAGE}/progtool-config-version.cmake DESTINATION ${cmake_folder})
install(FILES ${PACKAGE}/progtool.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PACKAGE}/progtool.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME progtool)
install(FILES LICENSE README.md ${GENERATED}/op-reference.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE PATTERN quickstart.sh EXCLUDE)

# The Python module's library. Paddle 2 exports half of a zlib, which spoils the system's for the whole process, so this
# one has a whole zlib of its own and offers it to libzip.
add_library(progtool_module MODULE $<TARGET_OBJECTS:progtool>)
set_target_properties(progtool_module PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PACKAGE})
find_library(ZLIB_ARCHIVE libz.a)
if(ZLIB_ARCHIVE)
  target_link_libraries(progtool_module PRIVATE -Wl,-Bsymbolic,--whole-archive ${ZLIB_ARCHIVE} -Wl,--no-whole-archive)
endif()
target_link_libraries(progtool_module PRIVATE $<TARGET_PROPERTY:progtool,LINK_LIBRARIES>)

set(for_wheel DESTINATION progtool/native COMPONENT wheel EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:progtool_command> $<TARGET_FILE:progtool_module> ${for_wheel})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The progtool developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-openmp)
if(PROGTOOL_ONEDNN) # it is loaded when wanted, so dpkg-shlibdeps does not see it
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdnnl-dev)
endif()
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The command, the C libraries and their headers.")
file(WRITE ${PACKAGE}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PACKAGE}/triggers)
include(CPack)
