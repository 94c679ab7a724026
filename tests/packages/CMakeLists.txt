# A user's project, which .ci/packages builds against the installed tree.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES C)
find_package(progtool 0.1 REQUIRED) # the first release, which every later one has to satisfy

add_executable(with_shared convert.c)
target_link_libraries(with_shared PRIVATE progtool::progtool)
add_executable(with_static convert.c)
target_link_libraries(with_static PRIVATE progtool::static)
