rfold_add_module(_scan SOURCES ../bindings/scan.cpp)
# Without contraction, every compiler and CPU evaluates the regression to the same bits.
target_compile_options(_scan PRIVATE -ffp-contract=off -fno-math-errno)
