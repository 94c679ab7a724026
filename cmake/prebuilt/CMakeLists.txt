# Stands in for the project when a wheel is to be made from a finished build, the folder PROGTOOL_BUILD.
cmake_minimum_required(VERSION 3.20)
project(prebuilt LANGUAGES NONE)
install(SCRIPT ${PROGTOOL_BUILD}/cmake_install.cmake COMPONENT wheel)
