# Everything generated goes to the build tree: the wire schema, the op tables and the list of passes.
set(GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED}/progtool ${GENERATED}/ops ${GENERATED}/proto ${GENERATED}/io/onnx)
set(generated_sources)

file(GLOB schemas CONFIGURE_DEPENDS proto/*.proto)
foreach(schema ${schemas})
  get_filename_component(name ${schema} NAME_WE)
  add_custom_command(
    OUTPUT ${GENERATED}/proto/${name}.pb-c.c ${GENERATED}/proto/${name}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${GENERATED}/proto -I${PROJECT_SOURCE_DIR}/proto ${schema}
    DEPENDS ${schema})
  list(APPEND generated_sources ${GENERATED}/proto/${name}.pb-c.c)
endforeach()

file(GLOB opgen_sources CONFIGURE_DEPENDS tools/opgen/*.c src/base/*.c)
add_executable(opgen ${opgen_sources})
target_include_directories(opgen PRIVATE include src)
target_link_libraries(opgen PRIVATE m)

file(GLOB op_tables CONFIGURE_DEPENDS src/ops/families/*.ops)
set(op_outputs ops/all.gen.h ops/keys.gen.h ops/members.gen.h ops/pir.gen.c ops/registry.gen.c
               io/onnx/forms.gen.h io/onnx/forms.gen.c progtool/ops.h op-reference.md)
foreach(table ${op_tables})
  get_filename_component(name ${table} NAME_WE)
  list(APPEND op_outputs ops/${name}.gen.h)
endforeach()
list(TRANSFORM op_outputs PREPEND ${GENERATED}/)
set(op_inputs ${PROJECT_SOURCE_DIR}/src/ops/keys.ops ${op_tables})
# opgen leaves unchanged files untouched, so the stamp is what tells that it ran.
add_custom_command(
  OUTPUT ${GENERATED}/ops.stamp
  BYPRODUCTS ${op_outputs}
  COMMAND opgen ${GENERATED} ${op_inputs}
  COMMAND ${CMAKE_COMMAND} -E touch ${GENERATED}/ops.stamp
  DEPENDS opgen ${op_inputs})
list(APPEND generated_sources ${GENERATED}/ops.stamp ${GENERATED}/ops/pir.gen.c ${GENERATED}/ops/registry.gen.c
                              ${GENERATED}/io/onnx/forms.gen.c)

# Writes a header that defines `macro(X)` as X(name) for each name.
function(write_name_list header macro)
  list(TRANSFORM ARGN REPLACE "(.+)" "X(\\1)")
  list(JOIN ARGN " " body)
  file(CONFIGURE OUTPUT ${GENERATED}/${header} CONTENT "#define ${macro}(X) ${body}\n")
endfunction()

file(GLOB passes CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/passes passes/*)
list(FILTER passes EXCLUDE REGEX "^(manager|support)$|\\.h$")
list(TRANSFORM passes REPLACE "\\.c$" "")
write_name_list(passes.gen.h PT_PASSES ${passes})

# The report's page, style and script, each as the bytes of a C string.
file(GLOB embedded_files CONFIGURE_DEPENDS src/inspect/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded_files})
foreach(path ${embedded_files})
  get_filename_component(name ${path} NAME)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${GENERATED}/embedded/${name}.inc CONTENT "${bytes}0\n")
endforeach()

# The targets that ship, and their tables of kernels, are compiled in, as X("name", bytes...).
function(embed_files pattern result)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    file(READ ${file} digits HEX)
    string(REGEX REPLACE "(..)" ",0x\\1" bytes ${digits})
    string(APPEND list " X(\"${name}\"${bytes})")
  endforeach()
  set(${result} "${list}" PARENT_SCOPE)
endfunction()
embed_files(targets/*.json targets)
embed_files(targets/*.tsv tables)
file(CONFIGURE OUTPUT ${GENERATED}/embedded/targets.gen.h
     CONTENT "#define PT_TARGETS(X)${targets}\n#define PT_KERNEL_TABLES(X)${tables}\n")
