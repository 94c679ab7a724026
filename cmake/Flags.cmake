set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE -O2)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
# An op's functions have fixed signatures, hence unused parameters. Integer ops wrap, as Paddle's do.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
                    -Wno-format-nonliteral -Wno-unused-parameter -fwrapv -fno-math-errno)
if(PROGTOOL_WERROR)
  add_compile_options(-Werror)
endif()
if(PROGTOOL_SANITIZE OR PROGTOOL_FUZZ)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PROGTOOL_FUZZ)
  # Only GCC defines this macro, by which arenas and pools know to poison their spare bytes.
  add_compile_definitions(__SANITIZE_ADDRESS__)
  # Kernels ask for loops to be vectorised, which instrumented ones cannot be.
  add_compile_options(-fsanitize=fuzzer-no-link -Wno-pass-failed)
endif()
