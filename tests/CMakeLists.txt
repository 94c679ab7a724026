pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC progtool PkgConfig::CMOCKA)
target_link_options(test_support INTERFACE LINKER:--wrap=pt_call_run,--undefined=__wrap_pt_call_run)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")

# Each test_NAME.c is one cmocka program.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The same results on the paths that older processors take.
foreach(isa portable avx2)
  foreach(name test_convert test_map_fold test_products test_convolutions test_layouts test_codings test_ops)
    add_test(NAME ${name}_${isa} COMMAND ${name})
    set_tests_properties(${name}_${isa} PROPERTIES ENVIRONMENT PROGTOOL_ISA=${isa})
  endforeach()
endforeach()

# And by oneDNN, which otherwise serves only bf16 on the processors that have it.
add_test(NAME test_layouts_onednn COMMAND test_layouts)
set_tests_properties(test_layouts_onednn PROPERTIES ENVIRONMENT PROGTOOL_ONEDNN=always)

# The half of the conformance test that needs no Paddle; conformance/run.py drives it.
add_executable(check_ops conformance/check_ops.c conformance/print_table.c)
target_link_libraries(check_ops PRIVATE test_support)
add_executable(write_pir conformance/write_pir.c)
target_link_libraries(write_pir PRIVATE test_support)
add_executable(write_onnx conformance/write_onnx.c)
target_link_libraries(write_onnx PRIVATE test_support)

add_dependencies(test_coverage test_control test_grad test_image_ops test_neural)
add_dependencies(test_amp_metrics progtool_command)
add_dependencies(test_batch progtool_command)
add_dependencies(test_checkpoints progtool_command)
add_dependencies(test_command progtool_command)
add_dependencies(test_files progtool_command)
add_dependencies(test_formats progtool_command)
add_dependencies(test_metrics progtool_command)
add_dependencies(test_pictures progtool_command)
add_dependencies(test_promises progtool_command)
add_dependencies(test_inspecting progtool_command)

find_program(CHROMIUM NAMES chromium google-chrome)
if(CHROMIUM)
  add_test(NAME page_in_browser COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/inspect/page_in_browser.sh
                                        $<TARGET_FILE:progtool_command> ${CHROMIUM} ${CMAKE_CURRENT_BINARY_DIR}/page)
endif()

target_link_options(test_exhaustion PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc)
target_link_options(test_draft PRIVATE LINKER:--wrap=open64,--wrap=rename,--wrap=fsync)
target_sources(test_draft PRIVATE ${PROJECT_SOURCE_DIR}/tools/progtool/signals.c)
add_dependencies(test_bad_input progtool_command)

add_subdirectory(fuzz)

# .ci/packages builds it against the installed tree. Here it is only kept compiling.
add_library(package_user OBJECT packages/convert.c)
target_link_libraries(package_user PRIVATE progtool)
