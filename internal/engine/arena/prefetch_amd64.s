#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ spans_base+0(FP), SI
	MOVQ spans_len+8(FP), CX

span:
	MOVQ 0(SI), AX
	MOVQ 8(SI), BX
	ANDQ $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ $64, AX
	CMPQ AX, BX
	JCS  line
	ADDQ $16, SI
	DECQ CX
	JNE  span
	RET
