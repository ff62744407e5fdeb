biopsy_layer(attach FOLDER ${CMAKE_CURRENT_SOURCE_DIR} USES commands)

add_executable(biopsy main.cpp)
target_link_libraries(biopsy PRIVATE biopsy_attach)
