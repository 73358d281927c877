#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT|NOFRAME, $0-24
	MOVD base+0(FP), R0
	MOVD from+8(FP), R2
	MOVD to+16(FP), R1
	ADD  R0, R1
	ADD  R2, R0
	AND  $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	RET
