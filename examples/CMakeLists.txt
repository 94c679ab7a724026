# It sees only the public headers, as a user's program does.
add_executable(llama_block llama_block.c)
target_include_directories(llama_block PRIVATE ${PROJECT_SOURCE_DIR}/include ${GENERATED})
target_link_libraries(llama_block PRIVATE $<TARGET_FILE:progtool> OpenBLAS OpenMP::OpenMP_C PkgConfig::LIBRARIES m)
add_dependencies(llama_block progtool)
add_test(NAME llama_block COMMAND llama_block)
