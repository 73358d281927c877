package wiretap

import "fmt"

// Contents visits every byte of some frames: each frame as it was sent, and each batch in it without its compression.
func Contents(frames []Frame, visit func(route Route, topic string, data []byte)) error {
	names := topicNames{}
	for _, f := range frames {
		visit(f.Route, "", f.Bytes)
		parts, err := names.partsOf(&f)
		if err != nil {
			return fmt.Errorf("a frame of %s from %s to %s: %w", f.API.Name(), f.From, f.To, err)
		}
		for _, p := range parts {
			for batch, rest := cutBatch(p.batches); batch != nil; batch, rest = cutBatch(rest) {
				data, err := decompress(batch)
				if err != nil {
					return fmt.Errorf("a batch of %s: %w", p.Topic, err)
				}
				visit(f.Route, p.Topic, data)
			}
		}
	}
	return nil
}
