biopsy_layer(attach FOLDER ${CMAKE_CURRENT_SOURCE_DIR} USES commands
             LIBRARIES ${DISASSEMBLER_LIBRARY})
biopsy_agent(biopsy-agent agent/x86_64 allocated biopsy_attach)

add_executable(biopsy main.cpp)
# Not a library of the layer, which would bring it into the debuggers.
target_link_libraries(biopsy PRIVATE biopsy_attach PkgConfig::libedit)
