#include "textflag.h"

#define SYS_clone 220
#define SYS_exit 93

// func spawnZombie(flags uintptr) int
TEXT ·spawnZombie(SB), NOSPLIT|NOFRAME, $0-16
	MOVD flags+0(FP), R0
	MOVD $0, R1 // no stack of its own
	MOVD $SYS_clone, R8
	SVC
	CBZ R0, child
	MOVD R0, ret+8(FP)
	RET

child:
	MOVD $0, R0
	MOVD $SYS_exit, R8
	SVC
	B child
