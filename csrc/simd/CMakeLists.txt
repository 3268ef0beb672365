rfold_add_module(_cpu SOURCES ../bindings/cpu.cpp)
