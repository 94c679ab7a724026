# Stands in for the project when a wheel is to be made from a finished build, the folder PROGTOOL_BUILD.
# PROGTOOL_LICENCES is a folder with the licences of the libraries that the wheel will carry.
cmake_minimum_required(VERSION 3.20)
project(prebuilt LANGUAGES NONE)
install(SCRIPT ${PROGTOOL_BUILD}/cmake_install.cmake COMPONENT wheel)
if(PROGTOOL_LICENCES)
  install(DIRECTORY ${PROGTOOL_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
endif()
