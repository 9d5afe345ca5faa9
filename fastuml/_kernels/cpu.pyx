"""What the processor and the operating system can run."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    #include <windows.h>
    /* Windows reports AVX2 but not FMA, which is bit 12 of ECX in leaf 1 of CPUID. */
    static int fastuml_has_fma(void) { int r[4]; __cpuid(r, 1); return (r[2] >> 12) & 1; }
    #define FASTUML_HAS_AVX2 IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #define FASTUML_AVX2 (FASTUML_HAS_AVX2 && fastuml_has_fma())
    #elif defined(__x86_64__)
    #define FASTUML_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #else
    #define FASTUML_AVX2 0
    #endif
    """
    bint FASTUML_AVX2


def has_avx2_and_fma():
    """Whether the CPU has both extensions and the system saves their registers."""
    return FASTUML_AVX2
