package kafka

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestALargeBatchIsCompressedOnlyIfThatPays(t *testing.T) {
	snappy, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 8*sampleBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	for name, c := range map[string]struct {
		batch []byte
		want  kgo.CompressionCodecType
	}{
		"noise":   {noise, kgo.CodecNone},
		"small":   {noise[:sampleBytes], kgo.CodecSnappy},
		"repeats": {bytes.Repeat(noise[:100], sampleBytes), kgo.CodecSnappy},
	} {
		sent, codec := thrifty{snappy}.Compress(new(bytes.Buffer), c.batch)
		back, err := kgo.DefaultDecompressor().Decompress(sent, codec)
		if codec != c.want || err != nil || !bytes.Equal(back, c.batch) {
			t.Errorf("%s has the codec %v, or does not come back: %v", name, codec, err)
		}
	}
}
