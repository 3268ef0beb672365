rfold_add_module(_dhrf SOURCES ../bindings/dhrf.cpp tables.cpp chain.cpp KERNELS sweeps.cpp)
