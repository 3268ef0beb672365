rfold_add_module(_text SOURCES ../bindings/text.cpp)
