biopsy_layer(attach FOLDER ${CMAKE_CURRENT_SOURCE_DIR} OWN_ARCH_ONLY USES commands registry
             LIBRARIES PkgConfig::elfutils ${DISASSEMBLER_LIBRARY})
biopsy_agent(biopsy-agent allocation_hooks/agents/collector allocated biopsy_attach)
biopsy_agent(biopsy-native-agent allocation_hooks/agents/native intercepted biopsy_attach)
configure_file(arch/${BIOPSY_ARCH_FOLDER}/biopsy_registers.py ${PROJECT_BINARY_DIR} COPYONLY)

add_executable(biopsy cli/main.cpp)
# Not a library of the layer, which would bring it into the debuggers.
target_link_libraries(biopsy PRIVATE biopsy_attach PkgConfig::libedit)
