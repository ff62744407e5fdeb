biopsy_layer(attach FOLDER ${CMAKE_CURRENT_SOURCE_DIR} USES commands registry
             LIBRARIES PkgConfig::elfutils ${DISASSEMBLER_LIBRARY})
biopsy_agent(biopsy-agent arch/x86_64/allocation_hooks allocated biopsy_attach)
biopsy_agent(biopsy-native-agent arch/x86_64/allocation_hooks/native intercepted biopsy_attach)
configure_file(arch/x86_64/biopsy_registers.py ${PROJECT_BINARY_DIR} COPYONLY)

add_executable(biopsy cli/main.cpp)
# Not a library of the layer, which would bring it into the debuggers.
target_link_libraries(biopsy PRIVATE biopsy_attach PkgConfig::libedit)
