# The command. Each file in commands/ defines `NAME_command`.
file(GLOB command_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/commands/*.c)
list(TRANSFORM command_files REPLACE ".*/(.+)\\.c$" "\\1" OUTPUT_VARIABLE command_names)
write_name_list(command/commands.gen.h COMMANDS ${command_names})

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(progtool_command ${command_sources})
set_target_properties(progtool_command PROPERTIES OUTPUT_NAME progtool)
target_include_directories(progtool_command PRIVATE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/batch
                                                    ${GENERATED}/command)
target_link_libraries(progtool_command PRIVATE progtool)
