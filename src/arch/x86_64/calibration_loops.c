#include "arch/x86_64/calibration_loops.h"

#define DEFINE_LOOP(name, burst, chain, link)                                                                          \
	void name(uint64_t iterations);                                                                                \
	extern const uint8_t name##_start[], name##_end[];                                                             \
	__asm__(".pushsection .text\n" #name ": endbr64\n" #name "_start:\n"                                           \
	        ".rept " #burst "; nop; .endr\n"                                                                       \
	        ".rept " #chain "; " link "; .endr\n"                                                                  \
	        "dec %rdi; jnz " #name "_start\n" #name "_end: ret\n"                                                  \
	        ".popsection")

/* The first is longer than any skid that is looked for, so that a skid cannot be mistaken for one a lap longer. */
DEFINE_LOOP(calibration_long, 64, 100, "imul %rax, %rax");
DEFINE_LOOP(calibration_fine, 48, 71, "add %rdi, %rax");
DEFINE_LOOP(calibration_mixed, 32, 23, "imul %rax, %rax; add %rdi, %rax");

const CalibrationLoop calibration_loops[] = {
	{ calibration_long, calibration_long_start, calibration_long_end },
	{ calibration_fine, calibration_fine_start, calibration_fine_end },
	{ calibration_mixed, calibration_mixed_start, calibration_mixed_end },
};
