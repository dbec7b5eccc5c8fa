# What the model of ld.so predicts from the files alone, for test_differential.py.
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE analyzer)
