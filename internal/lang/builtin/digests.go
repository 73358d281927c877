package builtin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"insitu/internal/base/event"
)

func digestFunctions() library {
	text := event.StringType
	return library{
		"sha256":      {total(text, plainDigest, text)},
		"hmac_sha256": {total(text, keyedDigest, text, text)},
	}
}

func plainDigest(a []event.Value) event.Value {
	sum := sha256.Sum256(event.Bytes(a[0].Str()))
	return event.String(hex.EncodeToString(sum[:]))
}

func keyedDigest(a []event.Value) event.Value {
	mac := hmac.New(sha256.New, event.Bytes(a[0].Str()))
	mac.Write(event.Bytes(a[1].Str()))
	return event.String(hex.EncodeToString(mac.Sum(nil)))
}
