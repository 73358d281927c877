#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT|NOFRAME, $0-24
	MOVD spans_base+0(FP), R2
	MOVD spans_len+8(FP), R3

span:
	LDP.P 16(R2), (R0, R1)
	AND   $-64, R0

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	SUBS $1, R3
	BNE  span
	RET
