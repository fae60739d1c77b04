# From an archive these two take only what they use, which spares them the server's long link.
add_library(brisk-parts STATIC $<TARGET_OBJECTS:brisk>)
target_link_libraries(brisk-parts INTERFACE brisk)

add_executable(brisk-load load.c script.c)
add_executable(brisk-null-server null_server.c script.c)
add_executable(brisk-engine engine.c script.c)
target_link_libraries(brisk-load brisk-parts)
target_link_libraries(brisk-null-server brisk-parts)
target_link_libraries(brisk-engine brisk)
set_target_properties(brisk-load brisk-null-server brisk-engine PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
