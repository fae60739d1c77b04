# It has the state machine's own sources, and not the whole server: it is then optimised in every
# flavour, and quick to link.
file(GLOB SIMULATOR CONFIGURE_DEPENDS *.c ${CMAKE_SOURCE_DIR}/src/base/*.c)
foreach(name election failure machine membership node nodes_file outbox ownership roster view wire)
  list(APPEND SIMULATOR ${CMAKE_SOURCE_DIR}/src/cluster/${name}.c)
endforeach()
foreach(name config/textfile ds/heap ds/table)
  list(APPEND SIMULATOR ${CMAKE_SOURCE_DIR}/src/${name}.c)
endforeach()
add_executable(brisk-simulator ${SIMULATOR})
target_compile_options(brisk-simulator PRIVATE -O2 -g1 ${SANITIZE})
target_link_libraries(brisk-simulator PkgConfig::LIBRARIES ${SANITIZE})
set_target_properties(brisk-simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}
                      INTERPROCEDURAL_OPTIMIZATION OFF)
