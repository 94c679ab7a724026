find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libprotobuf-c libzip jansson)
find_program(PROTOC_C protoc-c REQUIRED)

# The OpenMP build of OpenBLAS shares our threads. The pthread build has a second set, which competes with them.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(OPENBLAS_INCLUDE openblas_config.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)
add_library(OpenBLAS INTERFACE)
target_include_directories(OpenBLAS SYSTEM INTERFACE ${OPENBLAS_INCLUDE})
target_link_libraries(OpenBLAS INTERFACE ${OPENBLAS_LIBRARY})
