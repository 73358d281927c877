package kafka

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"
)

// sampleBytes is how much of a large batch is compressed on trial.
const sampleBytes = 16 << 10

// CompressIfItPays is for records that stay at their site, where bytes cost less than CPU time.
// It uses snappy, but leaves a large batch as it is unless a sample of it shrinks to half.
func CompressIfItPays() kgo.Opt {
	snappy, _ := kgo.DefaultCompressor(kgo.SnappyCompression()) // it knows that codec
	return kgo.WithCompressor(thrifty{snappy})
}

type thrifty struct{ snappy kgo.Compressor }

func (t thrifty) Compress(dst *bytes.Buffer, batch []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if len(batch) > 4*sampleBytes {
		sample := batch[len(batch)/2:][:sampleBytes]
		shrunk, _ := t.snappy.Compress(dst, sample, flags...)
		dst.Reset()
		if len(shrunk) > sampleBytes/2 {
			return batch, kgo.CodecNone
		}
	}
	return t.snappy.Compress(dst, batch, flags...)
}
