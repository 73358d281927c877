package locality

import "insitu/internal/ir"

func Horizon(s *ir.Statement) (millis int64, ok bool) { return 0, false }
