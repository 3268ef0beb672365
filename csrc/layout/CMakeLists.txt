rfold_add_module(_layout SOURCES ../bindings/layout.cpp)
