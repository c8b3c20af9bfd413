add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers.py)
add_test(NAME layers_planted COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers.py planted)
