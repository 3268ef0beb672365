rfold_add_module(_pairs SOURCES ../bindings/pairs.cpp)
