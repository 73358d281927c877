#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ base+0(FP), AX
	MOVQ to+16(FP), BX
	ADDQ AX, BX
	ADDQ from+8(FP), AX
	ANDQ $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ $64, AX
	CMPQ AX, BX
	JCS  line
	RET
