package yamldoc

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/canary-step/canary-step/internal/fault"
)

// ReadText reads a file that is not YAML, with the same size limit and the same tolerance for how it was saved.
func ReadText(path string) (string, error) {
	data, err := readPath(path)
	if err != nil {
		return "", fault.Invalid.Errorf("%w: check the path", err)
	}
	if len(data) > maxSize {
		return "", source(path).errorf(1, "the file is larger than 1 MiB: check the path")
	}
	data, err = source(path).text(data)
	if err == nil && len(bytes.TrimSpace(data)) == 0 {
		err = source(path).errorf(1, "the file is empty: check the step that writes it")
	}
	return string(data), err
}

func readPath(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readBounded(file)
}

// readBounded reads just enough to tell that there is too much.
func readBounded(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxSize+1)) }

// text returns data as UTF-8 with no byte order mark and with LF line ends.
func (s source) text(data []byte) ([]byte, error) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		decoded := []byte(string(utf16.Decode(units)))
		if len(data)%2 != 0 {
			return nil, s.errorf(lineAfter(decoded), "the UTF-16 text ends in half a character: save the file as UTF-8")
		}
		data = decoded
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if (r == utf8.RuneError && size == 1) || (r < ' ' && r != '\n' && r != '\r' && r != '\t') {
			return nil, s.errorf(lineAfter(data[:i]), "byte %#02x is not text: save the file as UTF-8, without control characters", data[i])
		}
		i += size
	}
	return data, nil
}

func lineAfter(text []byte) int { return 1 + bytes.Count(text, []byte("\n")) }
