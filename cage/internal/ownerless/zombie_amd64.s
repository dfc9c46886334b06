#include "textflag.h"

#define SYS_clone 56
#define SYS_exit 60

// func spawnZombie(flags uintptr) int
TEXT ·spawnZombie(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ flags+0(FP), DI
	XORQ SI, SI // no stack of its own
	MOVQ $SYS_clone, AX
	SYSCALL
	TESTQ AX, AX
	JEQ child
	MOVQ AX, ret+8(FP)
	RET

child:
	XORQ DI, DI
	MOVQ $SYS_exit, AX
	SYSCALL
	JMP child
