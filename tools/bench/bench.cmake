add_executable(bench_passes ${CMAKE_CURRENT_LIST_DIR}/bench_passes.c)
target_link_libraries(bench_passes PRIVATE progtool)
