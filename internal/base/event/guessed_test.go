package event

import "testing"

// The value after the fields stands for an earlier event that the stored one remembers.
func TestAnEventOfTheFirstReleaseGetsItsGuessedFields(t *testing.T) {
	schema := &Schema{Name: "A"}
	schema.Add("id", StringType)
	encoder := NewEncoder(nil)
	encoder.Contents(&Event{Schema: schema, Fields: []Value{String("x"), Long(7)}})

	schema.Add("level", AnyType)
	schema.Guessed = 1
	var got Event
	decoder := NewDecoder(encoder.Bytes(), []*Schema{schema}).WithoutGuessed()
	if !decoder.Contents(&got) || Array(got.Fields).String() != "[x, null, 7]" {
		t.Errorf("got %v", got.Fields)
	}
}
