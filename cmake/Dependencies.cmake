find_package(OpenMP REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libprotobuf-c libzip jansson yaml-0.1 libjpeg libpng libexif stb)
find_program(PROTOC_C protoc-c REQUIRED)

# The OpenMP build of OpenBLAS shares our threads. The pthread build has a second set, which competes with them.
find_library(OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(OPENBLAS_INCLUDE openblas_config.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)
add_library(OpenBLAS INTERFACE)
target_include_directories(OpenBLAS SYSTEM INTERFACE ${OPENBLAS_INCLUDE})
target_link_libraries(OpenBLAS INTERFACE ${OPENBLAS_LIBRARY})

# oneDNN is not linked but loaded when first wanted, so only the files that do that learn where it is.
find_path(ONEDNN_INCLUDE dnnl.h)
find_library(ONEDNN_LIBRARY dnnl)
if(EXISTS ${ONEDNN_INCLUDE}/oneapi/dnnl/dnnl_version.h)
  file(STRINGS ${ONEDNN_INCLUDE}/oneapi/dnnl/dnnl_version.h onednn_is_3 REGEX "define DNNL_VERSION_MAJOR 3$")
endif()
include(CMakeDependentOption)
cmake_dependent_option(PROGTOOL_ONEDNN "Use oneDNN 3 for bf16" ON "onednn_is_3;ONEDNN_LIBRARY" OFF)
if(PROGTOOL_ONEDNN)
  cmake_path(GET ONEDNN_LIBRARY PARENT_PATH onednn_folder)
  set_source_files_properties(src/kernels/onednn.c src/kernels/onednn_absent.c src/kernels/onednn_library.c PROPERTIES
                              COMPILE_DEFINITIONS ONEDNN_FOLDER="${onednn_folder}" INCLUDE_DIRECTORIES ${ONEDNN_INCLUDE})
endif()
