file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c)
add_library(fuzz_targets OBJECT ${fuzz_sources})
target_link_libraries(fuzz_targets PUBLIC test_support)

# Any compiler keeps the targets in step with the library. Only Clang can link them.
if(PROGTOOL_FUZZ)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
