"""How kernels are compiled and cached, and SIMD vectors. Only this package uses Numba's internals."""
