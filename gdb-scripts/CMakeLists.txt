add_library(biopsy-gdb MODULE c_api.cpp)
target_link_libraries(biopsy-gdb PRIVATE biopsy_attach)
add_dependencies(biopsy-gdb biopsy)

configure_file(biopsy_gdb.py ${PROJECT_BINARY_DIR}/biopsy-gdb.py COPYONLY)
configure_file(biopsy_gdb_fiber.py ${PROJECT_BINARY_DIR} COPYONLY)
configure_file(biopsy_gdb_host.py ${PROJECT_BINARY_DIR} COPYONLY)
